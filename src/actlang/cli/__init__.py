"""The command line: arguments in, one library call, results out."""

import atexit
import gc
import io
import signal
import sys

import typer

from actlang.cli import analysis, demo, logs, models, play, prediction, record, report, train
from actlang.cli.output import printable
from actlang.errors import InputError

COMMANDS = (
    logs.inspect,
    logs.count,
    logs.fit,
    models.similar,
    report.evaluate,
    report.report,
    analysis.explain,
    analysis.duplicates,
    analysis.routines,
    analysis.like,
    analysis.compare,
    prediction.next,
    prediction.unusual,
    models.export,
    train.train,
    play.play,
    record.record,
    demo.demo,
)


def build_app(arguments: list[str]) -> typer.Typer:
    """Build the command line. If the arguments name a command, the others need not be prepared."""
    app = typer.Typer(
        help="Learn what actions mean, from logs or from dynamics, and put that to work.",
        # Without a callback, Typer would take a lone command for the whole program.
        callback=lambda: None,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    named = [command for command in COMMANDS if command.__name__ in arguments[:1]]
    for command in named or COMMANDS:
        app.command()(command)
    return app


def main() -> None:
    """Run a command. An error that the user can mend is one message, with exit status 1."""
    # Collecting among the libraries' objects, as they load and at exit, takes a third of a second.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))  # So that working files are removed.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace", line_buffering=True)
    try:
        build_app(sys.argv[1:])(prog_name="actlang")
    except InputError as error:
        sys.exit(f"Error: {printable(str(error))}")
    except OSError as error:
        sys.stdout = io.StringIO()  # If the results found no room, Python would try again at exit.
        sys.exit(f"Error: {printable(str(error))}")
    except MemoryError:
        sys.exit("Error: Out of memory.")
