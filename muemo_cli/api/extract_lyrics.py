"""`extract-lyrics`."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pyarrow as pa

from muemo_cli.batch.extraction import run_extraction
from muemo_cli.batch.fingerprint import stamp
from muemo_cli.batch.inputs import Paths, as_paths, find_sources, refuse_shared_ids
from muemo_cli.batch.options import BatchOptions
from muemo_cli.errors import MuemoError, UsageError, listing, suggestion
from muemo_cli.features.lyrics.job import job
from muemo_cli.kinds import SUFFIXES
from muemo_cli.messages import count, log
from muemo_cli.options import keywords
from muemo_cli.tables.columns import BOOKKEEPING, KEYS, find_column, need_column, plain, set_column, without_failures
from muemo_cli.tables.files import PathLike
from muemo_cli.tables.ids import ID_HEADERS, with_id_column
from muemo_cli.tables.labels import align_ids, attach_labels, naming, read_labels
from muemo_cli.tables.metadata import metadata, with_metadata
from muemo_cli.tables.read import TableLike, is_table_path, read_table
from muemo_cli.tables.rows import Job, Source, arrange


@keywords
def extract_lyrics(
    paths: Paths | pa.Table,
    *,
    text_column: str | None = None,
    dictionaries: PathLike | Sequence[PathLike] = (),
    builtin: bool = True,
    language: str = "auto",
    window: float | None = None,
    hop: float | None = None,
    segments: TableLike | None = None,
    labels: TableLike | None = None,
    id_column: str | None = None,
    show_text: bool = False,
    top_words: bool = False,
    by: str | None = None,
    top: int = 30,
    batch: BatchOptions,
) -> pa.Table:
    """`lyrics_*` features of .txt and .lrc files, or of a table's `text_column`: a row per song, window or segment.

    With `show_text`, the table has the cleaned `text` in their place. With `top_words`, it lists the `top` most
    telling words for each value of the column `by`.
    """
    if by is not None and not top_words:
        raise UsageError("--by goes with --top-words")
    if show_text and top_words:
        raise UsageError("give either --show-text or --top-words")
    if top_words and (batch.shard or window or segments is not None):
        raise UsageError("--top-words compares whole songs, all at once; leave out --window, --segments and --shard")
    known = read_labels(labels, _id_column_of(labels, id_column) if text_column else id_column)
    songs = None if text_column is None else _song_table(paths, text_column, id_column)
    sources = _files(paths, batch) if songs is None else _cells(songs, paths)
    if songs is not None:
        songs = songs.drop_columns(_TEXT)
    if by is not None and not any(table is not None and find_column(table, by) for table in (known, songs)):
        choices = [name for table in (known, songs) if table is not None for name in table.column_names]
        raise UsageError(f"there is no column '{by}'. {suggestion(by, choices) if choices else 'Add --labels FILE.'}")
    own: dict[str, Any] = {"dictionaries": as_paths(dictionaries), "builtin": builtin, "language": language}
    work = job(sources, window=window, hop=hop, segments=segments, id_column=_id_column_of(segments, id_column), **own)
    if show_text or top_words:
        work, known, songs = _text_job(work), _without_text(known), _without_text(songs)
    table = _with_columns(_run(work, known, batch), songs)
    if top_words:
        return _top_words(table, by, top)
    _report_nulls(table)
    return with_metadata(table, content="lyrics_text", extractors=None) if show_text else table


_TEXT = "\0text"


def _files(paths: Paths | pa.Table, batch: BatchOptions) -> list[Source]:
    if isinstance(paths, pa.Table) or any(is_table_path(path) and not path.is_dir() for path in as_paths(paths)):
        raise UsageError("to read lyrics from a table, name the column that holds them with --text-column")
    sources = find_sources(paths, {"lyrics": SUFFIXES["lyrics"]}, batch)
    refuse_shared_ids(sources)
    return sources


def _id_column_of(other: TableLike | None, id_column: str | None) -> str | None:
    """`id_column` if the table has it: the option may be meant for another of the user's tables."""
    if other is None or id_column is None or str(other) == "-":
        return id_column
    return id_column if find_column(read_table(other), id_column) else None


def _song_table(paths: Paths | pa.Table, text_column: str, id_column: str | None) -> pa.Table:
    """The user's table with an `id` for each row, and its lyrics in `_TEXT`."""
    from muemo_cli.features.lyrics.encoding import ENCODINGS

    given: Sequence[TableLike] = [paths] if isinstance(paths, pa.Table) else as_paths(paths) or [Path("-")]
    if len(given) > 1:
        raise UsageError("--text-column reads one table; `muemo merge` stacks several")
    table = read_table(given[0], encodings=ENCODINGS)
    with naming(given[0], "lyrics"):
        name = need_column(table, text_column)
        table = table.append_column(_TEXT, table[name].cast(pa.large_string())).drop_columns(name)
        if id_column is None and not any(plain(header) in ID_HEADERS for header in table.column_names):
            log.info("the table has no id column, so the ids are its row numbers")
            table = table.append_column("id", pa.array(range(1, table.num_rows + 1)))
        table = with_id_column(table, id_column)
        ids = Counter(table["id"].to_pylist())
        if not ids:
            raise MuemoError("it has no rows")
        if unusable := [name or "(empty)" for name, times in ids.items() if times > 1 or not name]:
            raise MuemoError(f"each song needs an id of its own, unlike {listing(unusable, 3)}; see --id-column")
    return table


def _cells(songs: pa.Table, paths: Paths | pa.Table) -> list[Source]:
    from muemo_cli.features.lyrics.extractor import Cell

    path = Path("-") if isinstance(paths, pa.Table) else next(iter(as_paths(paths)), Path("-"))
    rows = zip(songs["id"].to_pylist(), songs[_TEXT].to_pylist(), strict=True)
    return [Cell(name, path, "lyrics", text or "") for name, text in rows]


def _with_columns(table: pa.Table, songs: pa.Table | None) -> pa.Table:
    """The table with the other columns of the user's own table, as labels."""
    if songs is None:
        return table
    taken = {*table.column_names, *KEYS, *BOOKKEEPING} - {"language"}
    added = [name for name in songs.column_names if name not in taken]
    place = {name: row for row, name in enumerate(songs["id"].to_pylist())}
    rows = pa.array([place[name] for name in table["id"].to_pylist()], pa.int64())
    for name in added:
        table = set_column(table, name, songs[name].take(rows))
    return with_metadata(arrange(table), labels=[*metadata(table).get("labels", []), *added] or None)


def _run(work: Job, labels: pa.Table | None, batch: BatchOptions) -> pa.Table:
    """Run a job, in bundles if it is large. Shards and time limits go by single songs."""
    from muemo_cli.features.lyrics.bundles import BUNDLED_FROM, BundleExtractor, bundled

    if len(work.sources) < BUNDLED_FROM or batch.shard or batch.timeout or batch.scheduler or batch.scheduler_file:
        return run_extraction("extract-lyrics", {"lyrics": work}, labels, batch)
    if labels is not None:
        align_ids(labels, (source.id for source in work.sources), what="labels", quiet=True)
    extractor: Any = work.extractor
    bundles = bundled(work.sources, stamp if batch.output else lambda path: None)
    work = Job(bundles, BundleExtractor(extractor), work.settings)
    return attach_labels(run_extraction("extract-lyrics", {"lyrics": work}, None, batch), labels)


def _text_job(work: Job) -> Job:
    extractor: Any = work.extractor
    return Job(work.sources, replace(extractor, names=(), show_text=True), work.settings | {"show_text": True})


def _without_text(labels: pa.Table | None) -> pa.Table | None:
    """The labels without a `text` column, which would replace the cleaned one."""
    return labels if labels is None or "text" not in labels.column_names else labels.drop_columns("text")


def _report_nulls(table: pa.Table) -> None:
    """Say how many songs have each note."""
    rows = set(zip(table["id"].to_pylist(), table["notes"].to_pylist(), strict=True))
    for note, times in sorted(Counter(note for _, note in rows if note).items()):
        log.info("%s: %s", count(times, "song"), note)


def _top_words(table: pa.Table, by: str | None, top: int) -> pa.Table:
    from muemo_cli.features.lyrics.top_words import TopWord, telling_words

    table = without_failures(table)
    groups = ["all"] * table.num_rows if by is None else table[need_column(table, by)].cast(pa.string()).to_pylist()
    rows = zip(groups, table["text"].to_pylist(), table["notes"].to_pylist(), strict=True)
    songs = [(group, text) for group, text, note in rows if group is not None and text and not note]
    if not songs:
        raise MuemoError("no song has both a group and words in English or Chinese")
    if left_out := table.num_rows - len(songs):
        log.warning("left out %s with no group, no words or another language", count(left_out, "song"))
    types = (pa.string(), pa.string(), pa.float64(), pa.int64(), pa.int64())
    schema = pa.schema(zip(TopWord.__annotations__, types, strict=True))
    words = pa.Table.from_pylist([vars(word) for word in telling_words(songs, top)], schema)
    return with_metadata(words, content="top_words", by=by, steps=metadata(table)["steps"])
