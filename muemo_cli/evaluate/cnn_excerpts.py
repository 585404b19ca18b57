"""From recordings and their labels to what a CNN learns from. Each recording is decoded and transformed once."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from muemo_cli.arrays import Array
from muemo_cli.batch.executor import executor
from muemo_cli.batch.inputs import Paths, as_paths, audible_sources, refuse_shared_ids
from muemo_cli.batch.options import BatchOptions
from muemo_cli.errors import MuemoError, UsageError, cause, listing
from muemo_cli.evaluate.problem import Problem, problems
from muemo_cli.evaluate.targets import check_task, target_names, truths
from muemo_cli.features.audio.extractor import Cutting
from muemo_cli.features.audio.mel_image import NO_SOUND, TEXTURES, Imaging, texture
from muemo_cli.features.audio.tape import WHOLE
from muemo_cli.learn.cnn.examples import Examples
from muemo_cli.messages import count, log, progress
from muemo_cli.raters.moods import share_labels
from muemo_cli.tables.columns import Names, float_column, need_column, split_names
from muemo_cli.tables.labels import attach_labels, read_labels
from muemo_cli.tables.read import TableLike, is_table_path
from muemo_cli.tables.rows import Source, as_text

MAX_STRIP_BYTES = 2**33
_ROW = "cnn row"


@dataclass(frozen=True)
class Labelled:
    """Recordings, and a row of labels for each of them or for each of their segments."""

    sources: Sequence[Source]
    table: pa.Table
    targets: list[str]
    task: str | None

    @classmethod
    def read(
        cls,
        paths: Paths,
        labels: TableLike | None,
        id_column: str | None,
        target: Names | None,
        task: str | None,
        vocabulary: str | None,
        moods: TableLike | None,
    ) -> "Labelled":
        """Find the recordings and check their labels, before any sound is read."""
        check_task(task)
        if isinstance(paths, pa.Table) or any(map(is_table_path, as_paths(paths))) or labels is None:
            raise UsageError("a CNN learns from recordings, not from a table: name their folder, and give --labels")
        known, sources = read_labels(labels, id_column), audible_sources(paths, BatchOptions())
        refuse_shared_ids(sources)
        table = attach_labels(pa.table({"id": [source.id for source in sources]}), known)
        table, target, task = share_labels(table, target, task, vocabulary=vocabulary, moods=moods, eager=True)
        targets = target_names(table, target, task, [])
        found = truths(table, targets, task)
        if len(found) > 1 and any(truth.task != "regression" for truth in found):
            raise UsageError("one CNN learns some ratings, or one column of classes, or shares; choose with --target")
        complete = np.all([np.isfinite(truth.y).all(axis=1) for truth in found], axis=0)
        if not complete.any():
            raise MuemoError(f"no recording has all of {listing(targets)}")
        if not complete.all():
            log.warning("skipping %s without all of %s", count(int((~complete).sum()), "row"), listing(targets, 3))
        table = table.filter(complete)
        wanted = set(table["id"].to_pylist())
        return cls([source for source in sources if source.id in wanted], table, targets, task)

    def posed(
        self, imaging: Imaging, group: Names | None, needed: Sequence[str], jobs: int | None
    ) -> tuple[Problem, Examples]:
        """The excerpts that have sound, as the problem that makes folds and scores, and as the network's examples.

        The problem's features are the excerpts' textures, by which one recording under two names is noticed.
        """
        for name in (*split_names(group), *needed):
            need_column(self.table, name)
        windows = self._windows(imaging, jobs)
        rows = [row for row, own in enumerate(windows) if own]
        if not rows:
            raise MuemoError("none of the labelled recordings has sound to learn from")
        table = self.table.take(rows).append_column(_ROW, pa.array(rows))
        names = [f"audio_texture_{number}" for number in range(TEXTURES)]
        for name, column in zip(
            names, np.array([texture(imaging.image(windows[row][0])) for row in rows]).T, strict=True
        ):
            table = table.append_column(name, float_column(column))
        (problem,) = problems(table, self.targets, names, group, task=self.task, needed=needed)
        used, data = [windows[row] for row in problem.table[_ROW].to_pylist()], problem.data
        log.info("%s from %s", count(sum(map(len, used)), "image"), count(len(used), "excerpt"))
        return problem, Examples(used, data.y, data.groups, data.classify or data.shares)

    def _windows(self, imaging: Imaging, jobs: int | None) -> list[list[Array]]:
        """Each row's windows; none, with a warning, where its recording is unreadable or its stretch is silent."""
        strips: dict[str, Array] = {}
        total = 0
        with executor(jobs) as run, progress("Reading files", len(self.sources)) as advance:
            for source, strip in zip(self.sources, run(_strip, self.sources, imaging), strict=True):
                advance(1)
                if isinstance(strip, str):
                    log.warning("skipping %s: %s", as_text(source.path), strip)
                    continue
                strips[source.id] = strip
                if (total := total + strip.nbytes) > MAX_STRIP_BYTES:
                    raise MuemoError(f"the spectrograms take over {MAX_STRIP_BYTES >> 30} GiB; use fewer recordings")
        windows = []
        for row in self.table.select(
            [name for name in ("id", "start", "end") if name in self.table.column_names]
        ).to_pylist():
            first, last = (
                None if row.get(name) is None else round(row[name] / imaging.step) for name in ("start", "end")
            )
            windows.append(imaging.windows(strips[row["id"]][first:last]) if row["id"] in strips else [])
            if row["id"] in strips and not windows[-1]:
                log.warning("skipping %s%s: %s", row["id"], f" from {row['start']:g} s" if first else "", NO_SOUND)
        return windows


def _strip(imaging: Imaging, source: Source) -> Array | str:
    """A whole recording's strip, or else why it has none."""
    try:
        with Cutting().open(source) as tape:
            return imaging.strip(tape, WHOLE)
    except (MuemoError, OSError) as error:
        return cause(error)
