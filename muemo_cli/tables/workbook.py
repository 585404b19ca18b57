"""The cells of a spreadsheet, as text."""

from collections.abc import Iterator
from io import BytesIO

from muemo_cli.errors import MuemoError


def is_workbook(start: bytes) -> bool:
    """True of the first bytes of an .xlsx, .ods or .xls file."""
    return start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0"))


def sheet_rows(data: bytes) -> Iterator[list[str]]:
    """The first sheet that holds anything, as text."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        book = CalamineWorkbook.from_filelike(BytesIO(data))
        sheets = (book.get_sheet_by_name(name, load_merged_cells=False).to_python() for name in book.sheet_names)
        rows = next(filter(None, sheets), [])
    except CalamineError as error:
        raise MuemoError(f"this is not a readable workbook ({error})") from error
    for row in rows:
        yield [str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell) for cell in row]
