from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from muemo_cli.cli.batch import Batch
from muemo_cli.cli.options import Inputs, ModelFile
from muemo_cli.features.options import Cuts
from muemo_cli.film.timing import Timing
from muemo_cli.report.options import FilmFiles, writer_of

if TYPE_CHECKING:
    import pyarrow as pa


@dataclass
class Listening:
    """What to listen to."""

    timeline: Annotated[bool, Option("--timeline", help="Give a row for each passage of one emotion.")] = False
    start: Annotated[str | None, Option(metavar="TIME", help="Listen from here: seconds or h:mm:ss.")] = None
    duration: Annotated[str | None, Option(metavar="TIME", help="Listen for this long.")] = None
    stream: Annotated[int | None, Option(metavar="N", min=1, help="The audio stream to use, from 1.")] = None
    keep_centre: Annotated[
        bool, Option("--keep-centre", help="Hear a surround mix's centre channel too, where dialogue usually is.")
    ] = False


@dataclass
class Search:
    """Ranking the rows."""

    find: Annotated[str | None, Option(metavar="EMOTIONS", help="Rank by these emotions: 'scary,exciting'.")] = None
    like: Annotated[Path | None, Option(metavar="FILE", help="Rank by likeness of emotion to this recording.")] = None
    top: Annotated[int | None, Option(metavar="N", min=1, help="Keep the best N of a ranking.")] = None


@dataclass(kw_only=True)
class FilmBatch(Batch):
    """The table. `-o` may name markers or a playlist in its place."""

    def check(self, paths: Mapping[str, list[Path]]) -> None:
        self.exported: Path | None = None
        if self.output and not self.format and writer_of(self.output):
            self.exported, self.output = self.output, None
        super().check(paths)

    def write(self, table: "pa.Table", *, piped: str, costly: bool = False) -> None:
        if not self.exported:
            super().write(table, piped=piped, costly=costly)


def command(
    paths: Inputs = None,
    *,
    listening: Listening,
    timing: Timing,
    search: Search,
    model: ModelFile = None,
    cuts: Cuts,
    files: FilmFiles,
    batch: FilmBatch,
) -> None:
    """Name the emotions of film music, with their colours.

    \b
      muemo classify-film cue.wav --report cue.html
      muemo classify-film reel.mov --timeline --export reel.edl
      muemo classify-film library/ --find scary,exciting
    """
    from muemo_cli.api.classify_film import classify_film

    if batch.exported:
        files = replace(files, export=[*files.exports, batch.exported])
    options = vars(listening) | vars(search) | vars(cuts) | {"timing": timing, "files": files}
    batch.finish(classify_film(batch.inputs(paths), model=model, batch=batch, **options), piped="csv")
