"""Extracting a model's features from new files, with the settings that it was trained on."""

from typing import Any

import pyarrow as pa

from muemo_cli.batch.extraction import jobs_by_kind, run_extraction
from muemo_cli.batch.inputs import Paths, audible_sources, find_sources, refuse_shared_ids
from muemo_cli.batch.options import BatchOptions
from muemo_cli.batch.run import run_jobs
from muemo_cli.errors import MuemoError, listing
from muemo_cli.features.options import Cuts
from muemo_cli.kinds import SUFFIXES
from muemo_cli.learn.model import Model

_CUTS = ("window", "hop", "bars", "beats_per_bar", "summarise", "frames")


def replayed(model: Model, paths: Paths, cuts: Cuts, batch: BatchOptions) -> pa.Table:
    """The model's features for new files, extracted with the settings that it was trained on."""
    from muemo_cli.learn.cnn.job import cnn_job, is_cnn

    if is_cnn(model):
        return run_jobs([cnn_job(model, audible_sources(paths, batch), **cuts.given())], batch)[0]
    kinds = [kind for kind in SUFFIXES if any(name.startswith(f"{kind}_") for name in model.features)]
    if not kinds or any(kind not in model.extractors for kind in kinds):
        raise MuemoError("this model does not record how its features were extracted; give it a table of them")
    sources = find_sources(paths, {kind: SUFFIXES[kind] for kind in [*kinds, *["midi"] * ("audio" in kinds)]}, batch)
    if len(kinds) > 1:
        refuse_shared_ids(sources)
    jobs = jobs_by_kind(sources, {kind: recut(model.extractors[kind], cuts) for kind in kinds})
    if not jobs:
        raise MuemoError(f"this model reads {listing(kinds)}, and none of the files has any")
    return run_extraction("extract", jobs, None, batch)


def recut(settings: dict[str, Any], cuts: Cuts) -> dict[str, Any]:
    """A model's extraction settings with the user's `cuts`. Windows or segments replace the model's way of cutting."""
    replaced = _CUTS if cuts.by_time else ()
    return {name: value for name, value in settings.items() if name not in replaced} | cuts.given()
