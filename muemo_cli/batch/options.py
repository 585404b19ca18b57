"""The options of every command that reads many files."""

import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import TypedDict

from muemo_cli.errors import UsageError
from muemo_cli.tables.files import PathLike, is_stream

MAX_SHARDS = 100_000


class BatchOptions(TypedDict, total=False):
    """Keyword arguments shared by `extract*`, `predict` and `classify_film`."""

    files_from: PathLike | Sequence[PathLike] | None
    """More inputs: a file (or `-`) that lists them, one per line or NUL-separated, or else the list itself."""
    root: PathLike | None
    """Ids are paths below this folder."""
    id: str
    """`name` (the default), or `path` for ids that are whole paths with their extensions."""
    jobs: int | None
    """Worker processes; all usable cores by default."""
    scheduler: str | None
    """The address of a Dask scheduler whose workers are to read the files."""
    scheduler_file: PathLike | None
    """The file in which a Dask scheduler wrote its address."""
    shard: str | None
    """`I/N`: read only the I-th of N shares of the inputs."""
    timeout: float | None
    """Seconds that one file may take."""
    output: PathLike | None
    """Where the caller will write the table. It is never taken for an input, and progress is saved beside it."""
    resume: bool
    """Reuse the results saved beside `output`, for the files that have not changed."""
    retry_failed: bool
    """Resume, and also try again the files that failed."""


def parse_shard(text: str) -> tuple[int, int]:
    """I and N from `I/N`."""
    match = re.fullmatch(r"\s*([0-9]{1,9})\s*/\s*([0-9]{1,9})\s*", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]) <= MAX_SHARDS:
        raise UsageError(
            f"--shard takes I/N, such as 3/64, with I from 1 to N and N up to {MAX_SHARDS:,}; not '{text}'"
        )
    return int(match[1]), int(match[2])


def output_file(options: BatchOptions) -> Path | None:
    """The output, if it is an ordinary file, beside which progress can be saved."""
    output = options.get("output")
    return Path(output).resolve() if output and not is_stream(Path(output)) else None


def check_options(options: BatchOptions) -> None:
    """Stop if the options make no sense."""
    if unknown := sorted(options.keys() - BatchOptions.__optional_keys__):
        raise TypeError(f"unexpected keyword argument '{unknown[0]}'")
    if options.get("id", "name") not in ("name", "path"):
        raise UsageError("--id must be 'name' or 'path'")
    if (shard := options.get("shard")) is not None:
        parse_shard(shard)
    if (timeout := options.get("timeout")) is not None and not 0 < timeout < math.inf:
        raise UsageError("--timeout must be a positive number of seconds")
    if (options.get("resume") or options.get("retry_failed")) and not output_file(options):
        raise UsageError("--resume and --retry-failed need -o FILE, since progress is saved beside the output")
