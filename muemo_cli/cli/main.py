"""The `muemo` command: finds the subcommand, and turns errors into messages and exit codes."""

import inspect
import logging
import os
import sys
from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from typing import Annotated, Any

import typer

from muemo_cli import COMMANDS, __version__
from muemo_cli.cli.groups import flattened
from muemo_cli.errors import MuemoError
from muemo_cli.messages import log, printable


def command_function(name: str) -> Callable[..., None]:
    """The function behind a subcommand."""
    function: Callable[..., None] = import_module(f"muemo_cli.cli.commands.{name.replace('-', '_')}").command
    return function


def build_app(chosen: str | None = None) -> typer.Typer:
    """The application. Given `chosen`, only that subcommand gets its options, which take time to build."""
    app = typer.Typer(
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        no_args_is_help=True,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )
    app.callback()(_muemo)
    for name in [chosen] if chosen in COMMANDS else COMMANDS:
        if not find_spec(f"muemo_cli.cli.commands.{name.replace('-', '_')}"):
            continue
        function = command_function(name)
        app.command(name, help=inspect.getdoc(function))(
            flattened(function) if chosen in (name, None) else lambda: None
        )
    return app


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"muemo {__version__}")
        raise typer.Exit


def _muemo(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Show the version.")] = False,
) -> None:
    """Measure and model emotion in music. Small commands pass tables to each other:

    \b
      muemo classify-film cue.wav
      muemo extract clips/ | muemo crossval --labels ratings.csv
    """


class _Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print(printable(f"muemo: {record.getMessage()}"), file=sys.stderr)


def main() -> None:
    """Run the command line."""
    # muemo spreads work over the cores itself, and one thread each keeps results the same whatever --jobs is.
    for variable in ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OMP_NUM_THREADS"):
        os.environ.setdefault(variable, "1")
    log.addHandler(_Messages())
    log.setLevel(logging.INFO)
    log.propagate = False
    chosen = None if "_MUEMO_COMPLETE" in os.environ else "".join(sys.argv[1:2])
    sys.exit(_run(build_app(chosen)))


def _run(app: typer.Typer) -> Any:
    try:
        return app(prog_name="muemo", standalone_mode=False)
    except typer.TyperException as error:
        if len(sys.argv) == 1:
            print(error.format_message(), file=sys.stderr)
        else:
            asked = f"muemo {sys.argv[1]}" if sys.argv[1] in COMMANDS else "muemo"
            log.error("%s See `%s --help`.", error.format_message().rstrip(".") + ".", asked)
        return error.exit_code
    except MuemoError as error:
        log.error("%s", error)
        return error.exit_code
    except KeyboardInterrupt:
        return 130
    except OSError as error:
        log.error("%s%s", f"{error.filename}: " if error.filename else "", error.strerror or error)
    except Exception as error:
        if os.environ.get("MUEMO_DEBUG"):
            raise
        log.error("unexpected %s: %s (set MUEMO_DEBUG=1 to see where)", type(error).__name__, error)
    return 1
