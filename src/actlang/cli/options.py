"""Arguments and checks that commands share."""

import functools
import inspect
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import actlang
from actlang.corpus.formats.paths import suffix
from actlang.errors import InputError
from actlang.outputs import check_output

if TYPE_CHECKING:
    from actlang import Corpus

Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
Seed = Annotated[int, typer.Option(help="Seed of all random draws.")]
Model = Annotated[Path, typer.Argument(help="A file written by `actlang fit`.")]
Columns = list[str] | None


def _column(holds: str) -> Any:
    return typer.Option(metavar="COLUMN", help=f"Column of {holds}. Repeat to combine several.")


class Log:
    """The files to read and the options to read them with, as given on the command line."""

    def __init__(
        self,
        logs: Annotated[list[str], typer.Argument(help="Files, folders or glob patterns.")],
        episode: Annotated[Columns, _column("episode ids")] = None,
        action: Annotated[Columns, _column("actions")] = None,
        time: Annotated[Columns, _column("times")] = None,
        state: Annotated[Columns, _column("states")] = None,
        time_format: Annotated[
            str | None, typer.Option(help="Spelling of times, such as '%d/%m/%Y %H:%M'.")
        ] = None,
        file_order: Annotated[
            bool, typer.Option("--file-order", help="Ignore times; keep the order of the rows.")
        ] = False,
        skip_blank: Annotated[
            bool, typer.Option("--skip-blank", help="Leave out rows with a blank cell in use.")
        ] = False,
        encoding: Annotated[str, typer.Option(help="Of CSV and text files.")] = "utf-8",
        gap: Annotated[
            str | None, typer.Option(help="Split episodes at longer pauses, such as 30min.")
        ] = None,
        drop: Annotated[
            list[str] | None, typer.Option(metavar="ACTION", help="Leave out. May be repeated.")
        ] = None,
        collapse: Annotated[
            bool, typer.Option("--collapse", help="Make each run of one action one event.")
        ] = False,
        trust_replays: Annotated[
            bool, typer.Option("--trust-replays", help="Keep replays with wrong ability names.")
        ] = False,
        threads: Annotated[int | None, typer.Option(help="[default: every core]")] = None,
        scheduler: Annotated[
            str | None, typer.Option(metavar="ADDRESS", help="Read and count on a Dask cluster.")
        ] = None,
    ) -> None:
        if file_order and time:
            raise InputError("Give either --time or --file-order, not both.")
        self.sources = logs
        self.options: dict[str, Any] = {
            "episode": episode or None, "action": action or None, "state": state or None,
            "time": False if file_order else time or None, "time_format": time_format,
            "skip_blank": skip_blank, "encoding": encoding, "gap": gap, "drop": drop or (),
            "collapse": collapse, "trust_replays": trust_replays,
        }  # fmt: skip
        self.workers: dict[str, Any] = {"threads": threads, "scheduler": scheduler}

    def take_counts(self) -> list[Path]:
        """Remove the files of saved counts from the sources, and return them."""
        from actlang.corpus.read import files_of

        files = files_of(self.sources)
        saved = [file for file in files if is_saved(file)]
        if saved:
            self.sources = [str(file) for file in files if file not in saved]
        return saved

    def files(self) -> list[Path]:
        """The files that the log is read from."""
        from actlang.corpus.read import files_of

        return files_of(self.sources)

    def read(self, *, output: Path | None = None) -> "Corpus":
        """Read the log, after making sure that `output` can be written and is no part of it."""
        if output is not None:
            check_output(output, None, self.files())
        return actlang.read(self.sources, **self.options, **self.workers)


def is_saved(path: Path) -> bool:
    """Whether the file is one of actlang's own, and not a log."""
    from actlang.corpus.read import SUFFIXES

    ending = suffix(path)
    own = ending in (".actlang", ".counts")
    return own or (ending not in SUFFIXES and zipfile.is_zipfile(path.expanduser()))


def reads_log(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command whose first parameter is a Log all the arguments and options of one."""
    shared = inspect.signature(Log).parameters
    _, *own = inspect.signature(command).parameters.values()

    @functools.wraps(command)
    def wrapper(**given: Any) -> None:
        command(Log(**{name: given.pop(name) for name in shared}), **given)

    parameters = [p.replace(kind=p.KEYWORD_ONLY) for p in (*own, *shared.values())]
    wrapper.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    wrapper.__annotations__ = {p.name: p.annotation for p in parameters}
    return wrapper
