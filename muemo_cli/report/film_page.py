"""Self-contained web pages: one for a cue or reel, and an overview of a library.

Users' text reaches a page only as JSON, which its script puts on screen as text. The page's policy allows that one
script and no request of any kind.
"""

import json
from base64 import b64encode
from collections.abc import Sequence
from hashlib import sha256
from importlib.resources import files
from io import BytesIO
from string import Template
from typing import Any

from muemo_cli.film.emotions import EMOTIONS
from muemo_cli.film.words import Row, top_emotions, why_blank
from muemo_cli.messages import count, log, printable
from muemo_cli.report.film_cue import Cue, hertz_marks, ink_on

MAX_ROWS = 50_000
_KEPT = ("start", "end", "timecode_in", "rank", "match", "valence", "energy")


def cue_page(cue: Cue) -> str:
    """A player, with the spectrogram, the passages and the valence-energy path in step with it."""
    picture = BytesIO()
    if cue.spectrogram is not None and cue.spectrogram.size:
        from matplotlib.image import imsave

        imsave(picture, cue.spectrogram, vmin=0, vmax=1, cmap="magma", format="jpeg", pil_kwargs={"quality": 85})
    return _page(
        "cue",
        title=printable(cue.passages[0]["id"]),
        start=cue.start,
        end=cue.end,
        overall=_row(cue.summary()),
        rows=[_row(row) for row in cue.passages],
        path=[point._asdict() for point in cue.path()],
        hertz=hertz_marks(),
        spectrogram=b64encode(picture.getvalue()).decode(),
        mp3=b64encode(cue.mp3 or b"").decode(),
    )


def library_page(rows: Sequence[Row]) -> str:
    """A table of the rows that sorts by any column."""
    title = f"Film emotions of {count(len({(row['id'], row.get('path')) for row in rows}), 'recording')}"
    if len(rows) > MAX_ROWS:
        title += f": the first {MAX_ROWS:,} rows of {len(rows):,}"
        log.warning("the page shows only the first %s rows; choose them with --find and --top", f"{MAX_ROWS:,}")
    return _page("library", title=title, rows=[_row(row) for row in rows[:MAX_ROWS]])


def _row(row: Row) -> dict[str, Any]:
    top = [(name, round(share, 4)) for name, share in top_emotions(row, len(EMOTIONS))]
    kept = {name: row[name] for name in _KEPT if row.get(name) is not None}
    return kept | {"id": printable(str(row.get("id"))), "top": top, "note": "" if top else printable(why_blank(row))}


def _page(kind: str, **data: Any) -> str:
    def part(name: str) -> str:
        return (files("muemo_cli.report") / "film_templates" / name).read_text(encoding="utf-8")

    emotions = {name: {"colour": own.name, "rgb": own.rgb, "ink": ink_on(name)} for name, own in EMOTIONS.items()}
    script = part("common.js") + part(f"{kind}.js")
    return Template(part("page.html")).substitute(
        style=part("page.css"),
        body=part(f"{kind}.html"),
        data=json.dumps(data | {"emotions": emotions}, separators=(",", ":")).replace("<", "\\u003c"),
        script=script,
        digest=b64encode(sha256(script.encode()).digest()).decode(),
    )
