"""Running a film-emotion model over recordings or a table."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa

from muemo_cli.batch.options import BatchOptions
from muemo_cli.batch.run import run_jobs
from muemo_cli.errors import MuemoError, UsageError
from muemo_cli.features.audio.decode import describe_streams, main_stream, open_container
from muemo_cli.features.audio.extractor import Cutting
from muemo_cli.features.audio.job import job as audio_job
from muemo_cli.features.options import Cuts
from muemo_cli.film.bundled import bundled_model
from muemo_cli.film.emotions import RATINGS
from muemo_cli.film.judge import SHARES, ClipFeatures, Judge, film_targets, model_targets
from muemo_cli.film.results import film_table
from muemo_cli.film.soundtrack import FilmCutting, Fragment
from muemo_cli.film.timing import TIMECODES
from muemo_cli.kinds import PREFIXES
from muemo_cli.learn.model import Model
from muemo_cli.learn.predictions import predictions
from muemo_cli.learn.replay import recut
from muemo_cli.messages import log
from muemo_cli.tables.columns import find_column, float_column, numbers, set_column
from muemo_cli.tables.metadata import with_metadata
from muemo_cli.tables.recipe import unreduced
from muemo_cli.tables.rows import Job, Source
from muemo_cli.tables.times import parse_time, with_seconds


def fragment_of(start: float | str | None, duration: float | str | None, stream: int | None) -> Fragment:
    """The fragment that the options describe."""
    try:
        begin, seconds = parse_time(start or 0), math.inf if duration is None else parse_time(duration)
    except MuemoError as error:
        raise UsageError(f"--start or --duration: {error}") from None
    if not seconds:
        raise UsageError("--duration must be more than 0")
    return Fragment(stream, begin, begin + seconds)


@dataclass(frozen=True)
class Listener:
    """A model (None is the bundled one), and what it is to hear of each file."""

    model: Model | None
    fragment: Fragment
    keep_centre: bool = False

    def score(self, sources: Sequence[Source], batch: BatchOptions, **cuts: Any) -> pa.Table:
        """A row for each file, or for each of its windows or segments."""
        job = self._job(sources, **cuts)
        job = replace(job, extractor=self._recut(job.extractor))
        table = predictions(self.model or bundled_model(), run_jobs([job], batch)[0])
        return self._finished(table)

    def timeline(self, sources: Sequence[Source], batch: BatchOptions) -> pa.Table:
        """A row for each passage."""
        from muemo_cli.film.timeline import TimelineExtractor

        judge = Judge(bundled_model())
        if self.model:
            judge = Judge(self.model, ClipFeatures(self._job([], window=None).extractor, self.model.features))
        return self._finished(
            run_jobs(
                [Job(sources, TimelineExtractor(judge, self._cutting(Cutting()), alone=len(sources) == 1))], batch
            )[0]
        )

    def from_table(self, table: pa.Table) -> pa.Table:
        """Film emotions for a table of features, ratings or shares."""
        spelt = {find_column(table, name): name for name in (*SHARES, *RATINGS, *TIMECODES, "unfamiliar")}
        names = [spelt.get(name, name) for name in table.column_names]
        table = table.rename_columns(names).replace_schema_metadata(table.schema.metadata)
        if any(name.startswith(PREFIXES) for name in names) or not (film_targets(names) or self.model is None):
            return film_table(
                predictions(self.model or bundled_model(), unreduced(table)),
                model_targets(self.model or bundled_model()),
            )
        if not film_targets(names):
            raise MuemoError(
                f"the table has no audio features, ratings or shares ({SHARES[0]} and so on); "
                "give one that `classify-film`, `predict` or `extract` wrote"
            )
        if "id" not in names:
            raise MuemoError("the table has no id column")
        if self.model:
            log.warning("the table already holds scores, so --model is not applied to it")
        return film_table(with_seconds(table))

    def _job(self, sources: Sequence[Source], **cuts: Any) -> Job:
        """The extraction that the model was trained on, cut in its own way unless `cuts` give another."""
        from muemo_cli.learn.cnn.job import cnn_job, is_cnn

        if self.model is None:
            return audio_job(sources, **cuts)
        if is_cnn(self.model):
            return cnn_job(self.model, sources, **cuts)
        if "audio" not in self.model.extractors or not all(name.startswith("audio_") for name in self.model.features):
            raise UsageError(
                "classify-film can give this model only a table of its features: "
                "it reads more than audio, or does not record how its features were extracted"
            )
        return audio_job(sources, **recut(self.model.extractors["audio"], Cuts(**cuts)))

    def _recut(self, extractor: Any) -> Any:
        if hasattr(extractor, "cutting"):
            return replace(extractor, cutting=self._cutting(extractor.cutting))
        return replace(extractor, extractor=self._recut(extractor.extractor))

    def _cutting(self, plain: Cutting) -> FilmCutting:
        if plain.bars and self.fragment != Fragment():
            raise UsageError("this model was trained on bars; add --window or --timeline to use it on a fragment")
        return FilmCutting(**vars(plain), fragment=self.fragment, keep_centre=self.keep_centre)

    def _finished(self, table: pa.Table) -> pa.Table:
        """With shares, and with times that count from the start of the file."""
        for name in {"start", "end"}.intersection(table.column_names):
            table = set_column(table, name, float_column((numbers(table, name) + self.fragment.start).round(6)))
        return film_table(with_metadata(table), model_targets(self.model or bundled_model()))


def tell_of_streams(source: Source) -> None:
    """Say which audio stream is heard, if the file has several."""
    if source.kind == "audio":
        with suppress(MuemoError, OSError), open_container(source.path) as container:
            if len(container.streams.audio) > 1:
                choice = f"using {main_stream(container)}; choose with --stream"
                log.info("%s has the audio streams %s: %s", source.path, describe_streams(container), choice)
