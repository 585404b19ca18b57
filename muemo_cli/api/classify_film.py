"""`classify-film`."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from muemo_cli.arrays import Array
from muemo_cli.batch.inputs import Paths, as_paths, audible_sources, given_table
from muemo_cli.batch.options import BatchOptions
from muemo_cli.errors import MuemoError, UsageError
from muemo_cli.film.judge import SHARES, model_targets
from muemo_cli.film.scoring import Listener, fragment_of, tell_of_streams
from muemo_cli.film.soundtrack import Fragment
from muemo_cli.film.timing import Timing
from muemo_cli.film.words import why_blank
from muemo_cli.learn.model import Model
from muemo_cli.learn.model_file import load_model
from muemo_cli.options import keywords
from muemo_cli.report.options import FilmFiles
from muemo_cli.tables.columns import Names, matrix, without_failures
from muemo_cli.tables.files import PathLike
from muemo_cli.tables.metadata import with_step
from muemo_cli.tables.read import TableLike


@keywords
def classify_film(
    inputs: Paths | pa.Table,
    *,
    model: Model | PathLike | None = None,
    timeline: bool = False,
    start: float | str | None = None,
    duration: float | str | None = None,
    stream: int | None = None,
    keep_centre: bool = False,
    window: float | None = None,
    hop: float | None = None,
    segments: TableLike | None = None,
    id_column: str | None = None,
    timing: Timing,
    find: Names | None = None,
    like: PathLike | None = None,
    top: int | None = None,
    files: FilmFiles,
    batch: BatchOptions,
) -> pa.Table:
    """Shares of the nine film emotions, and the top three with their colours. What is not music gets none.

    There is a row for each file, window or segment; with `timeline`, for each passage. `start`, `duration` and
    `stream` choose what to listen to. `find` (some emotions) or `like` (a recording) ranks the rows. `export`,
    `cue_sheet`, `report` and `plot` name files to write as well: markers, a cue sheet, a web page and a picture.

    `inputs` may also be a table: of features, of the eight ratings, or one that this function gave.
    """
    cuts: dict[str, Any] = {"window": window, "hop": hop, "segments": segments}
    cuts = {name: value for name, value in cuts.items() if value is not None}
    if timeline and cuts:
        raise UsageError("--timeline finds its own passages, so it cannot go with --window, --hop or --segments")
    if segments is not None and (start is not None or duration is not None):
        raise UsageError("choose either --segments or --start and --duration")
    if batch.shard and (find or like or files.named()):
        raise UsageError("a shard is part of a library; search or draw the folder of shards once they are all done")
    loaded = model if model is None or isinstance(model, Model) else load_model(model)
    if loaded:
        model_targets(loaded)
    listener = Listener(loaded, fragment_of(start, duration, stream), keep_centre)
    wanted = _wanted(find, like, top, listener)

    given = given_table(inputs)
    paths = [] if isinstance(inputs, pa.Table) else as_paths(inputs)
    sources = audible_sources(inputs, batch) if given is None else []
    if files.named():
        from muemo_cli.report.film_files import check_files, write_files

        check_files(files, paths, sources, timing)
    if given is not None:
        if cuts or listener.fragment != Fragment() or (timeline and "start" not in given.column_names):
            raise UsageError("a table cannot be cut up or listened to again; name the recordings instead")
        table = listener.from_table(given if wanted is None else without_failures(given))
    else:
        timeline = timeline or (files.need_passages and not cuts)
        if timing.given() and not (timeline or cuts):
            raise UsageError("--fps and --timecode give the times of passages; add --timeline")
        if len(sources) == 1:
            timing.check(sources[0].path)
            if stream is None:
                tell_of_streams(sources[0])
        if timeline:
            table = listener.timeline(sources, batch)
        else:
            table = listener.score(sources, batch, id_column=id_column, **cuts, **timing.given())
    if timeline or files.need_passages or timing.given():
        table = timing.added(table, sources)
    options = {"timeline": timeline or None, "start": start, "duration": duration, "stream": stream, "find": find}
    chosen = table = with_step(table, "classify-film", window=window, hop=hop, like=like, **options)
    if wanted is not None:
        from muemo_cli.film.search import ranked

        chosen = ranked(table, wanted, top)
    if files.named():
        whole = given is None and not (timeline or cuts)
        write_files(files, table, chosen, inputs=paths, sources=sources, scorer=listener, whole=whole)
    return chosen


def _wanted(find: Names | None, like: PathLike | None, top: int | None, listener: Listener) -> Array | None:
    """The shares to rank by, if any."""
    if find is not None and like is not None:
        raise UsageError("choose either --find or --like")
    if top is not None and (top < 1 or (find is None and like is None)):
        raise UsageError("--top takes the number of results to keep from --find or --like")
    if find is not None:
        from muemo_cli.film.search import wanted_shares

        return wanted_shares(find)
    if like is None:
        return None
    if Path(like).is_dir():
        raise UsageError(f"--like takes one recording, but {like} is a folder")
    example = replace(listener, fragment=Fragment()).score(
        audible_sources(like, BatchOptions()), BatchOptions(), window=None
    )
    shares = matrix(example, SHARES)
    if np.isnan(shares).all():
        raise MuemoError(f"--like {like} has no emotion to match: {why_blank(example.to_pylist()[0])}")
    return np.nanmean(shares, axis=0)
