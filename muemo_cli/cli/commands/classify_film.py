from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from muemo_cli.cli.batch import Batch
from muemo_cli.cli.options import Inputs, ModelFile
from muemo_cli.features.options import Cuts
from muemo_cli.options import option

if TYPE_CHECKING:
    import pyarrow as pa


@dataclass
class Listening:
    """What to listen to, and how to time it."""

    timeline: Annotated[bool, Option("--timeline", help="Give a row for each passage of one emotion.")] = False
    start: Annotated[str | None, Option(metavar="TIME", help="Listen from here: seconds or h:mm:ss.")] = None
    duration: Annotated[str | None, Option(metavar="TIME", help="Listen for this long.")] = None
    stream: Annotated[int | None, Option(metavar="N", min=1, help="The audio stream to use, from 1.")] = None
    keep_centre: Annotated[
        bool, Option("--keep-centre", help="Hear a surround mix's centre channel too, where dialogue usually is.")
    ] = False
    fps: Annotated[
        str | None, Option(metavar="RATE", help="For timecode: 23.976, 24, 25, 29.97, 29.97df...; else the video's.")
    ] = None
    timecode: Annotated[
        str | None, Option(metavar="HH:MM:SS:FF", help="The timecode of the file's start; else its own, or zero.")
    ] = None


@dataclass
class Search:
    """Ranking the rows."""

    find: Annotated[str | None, Option(metavar="EMOTIONS", help="Rank by these emotions: 'scary,exciting'.")] = None
    like: Annotated[Path | None, Option(metavar="FILE", help="Rank by likeness of emotion to this recording.")] = None
    top: Annotated[int | None, Option(metavar="N", min=1, help="Keep the best N of a ranking.")] = None


@dataclass(kw_only=True)
class FilmBatch(Batch):
    """The table, and the other files to write. `-o` may name a marker file in the table's place."""

    export: list[Path] | None = option(
        None, "FILE", "Write the passages as .csv, .vtt, .txt (Audacity) or .edl. May be repeated."
    )
    report: Path | None = option(None, "FILE.html", "Write a page to look at and listen to.")
    plot: Path | None = option(None, "FILE", "Draw the same as a .png, .svg or .pdf.")

    def check(self, paths: Mapping[str, list[Path]]) -> None:
        self._markers_only = False
        if self.output and not self.format and self.output.suffix.lower() in (".vtt", ".txt", ".edl"):
            self.export, self.output, self._markers_only = [*(self.export or []), self.output], None, True
        super().check(paths)

    def write(self, table: "pa.Table", *, piped: str, costly: bool = False) -> None:
        if not self._markers_only:
            super().write(table, piped=piped, costly=costly)


def command(
    paths: Inputs = None,
    *,
    listening: Listening,
    search: Search,
    model: ModelFile = None,
    cuts: Cuts,
    batch: FilmBatch,
) -> None:
    """Name the emotions of film music, with their colours.

    \b
      muemo classify-film cue.wav --report cue.html
      muemo classify-film reel.mov --timeline --export reel.edl
      muemo classify-film library/ --find scary,exciting
    """
    from muemo_cli.api.classify_film import classify_film

    options = vars(listening) | vars(search) | vars(cuts)
    options |= {"export": batch.export, "report": batch.report, "plot": batch.plot}
    batch.finish(classify_film(batch.inputs(paths), model=model, batch=batch, **options), piped="csv")
