"""The options and exit codes of the commands that read many files."""

import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Exit, Option

from muemo_cli.cli.options import STDIN, Jobs
from muemo_cli.cli.output import Output
from muemo_cli.errors import MuemoError, UsageError
from muemo_cli.messages import count, log

if TYPE_CHECKING:
    import pyarrow as pa

_FAILURES_SHOWN = 10


@dataclass
class Cluster:
    """Where the work runs: the arguments of `batch.executor.executor`."""

    jobs: Jobs = None
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Run on this Dask scheduler's workers: tcp://HOST:8786.")
    ] = None
    scheduler_file: Annotated[
        Path | None, Option(metavar="FILE", help="Run on the Dask scheduler that wrote this file.")
    ] = None


@dataclass
class Batch(Output):
    """A run over many files, and the table that it writes."""

    jobs: Jobs = None
    root: Annotated[Path | None, Option(metavar="FOLDER", help="Ids are paths below this folder.")] = None
    id: Annotated[str, Option(metavar="name|path", help="With 'path', an id is a file's whole path.")] = "name"
    allow_failures: Annotated[str, Option(metavar="N|N%", help="Exit with 0 if no more inputs than this fail.")] = "0"

    def check(self, paths: Mapping[str, list[Path]]) -> None:
        super().check(paths)
        if not re.fullmatch(r"\d+|\d+(\.\d+)?%", self.allow_failures):
            raise UsageError("--allow-failures takes a number of files, such as 10, or a share, such as 2%")

    def inputs(self, paths: list[Path] | None) -> list[Path]:
        """The paths given to a command that also reads a table: with none, standard input."""
        if not paths and sys.stdin.isatty():
            raise UsageError("name some audio files or folders, or pipe in a table of features")
        return paths or [STDIN]

    def options(self) -> dict[str, Any]:
        """The `BatchOptions` for the API."""
        return {"jobs": self.jobs, "root": self.root, "id": self.id, "output": self.output}

    def finish(self, table: "pa.Table", *, piped: str) -> None:
        """Write the table, name the inputs that failed, and exit accordingly."""
        present = [name for name in ("id", "path", "error") if name in table.column_names]
        rows = [(row.get("path") or row.get("id"), row.get("error")) for row in table.select(present).to_pylist()]
        inputs, failures = {name for name, _ in rows}, {name: reason for name, reason in rows if reason}
        for name, reason in list(failures.items())[:_FAILURES_SHOWN]:
            log.warning("%s: %s", name, reason)
        if rows and all(reason for _, reason in rows):
            if not (self.output and self.output.exists()):
                self.write(table, piped=piped)
            raise Exit(1) if len(inputs) == 1 else MuemoError(f"all {len(inputs)} inputs failed")
        self.write(table, piped=piped, costly=len(inputs) > 1)
        if failures:
            log.warning("%d of %s failed; the error column says why", len(failures), count(len(inputs), "input"))
            allowed = self.allow_failures
            if len(failures) > (float(allowed[:-1]) * len(inputs) / 100 if allowed.endswith("%") else int(allowed)):
                raise Exit(3)
