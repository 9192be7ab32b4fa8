"""The arguments and options that commands share."""

import functools
import inspect
import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import actlang
from actlang.corpus.formats.paths import FORMATS, STANDARD_INPUT, ending, expand, files_of
from actlang.errors import InputError
from actlang.files import as_path

if TYPE_CHECKING:
    from actlang import Corpus, Embedding

Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
Seed = Annotated[int, typer.Option(help="Seed of all random draws.")]
Model = Annotated[Path, typer.Argument(help="A file written by `actlang fit`.")]
Most = Annotated[int, typer.Option("-n", min=1, help="How many to list.")]
Sample = Annotated[
    int | None,
    typer.Option(metavar="EVENTS", help="Use random episodes with this many events in all."),
]
NamesFile = Annotated[
    Path | None, typer.Option(metavar="FILE", help="A CSV file of ids and their titles.")
]
Columns = list[str] | None


def _column(holds: str) -> Any:
    return typer.Option(metavar="COLUMN", help=f"Column of {holds}. Repeat to combine several.")


class Log:
    """The files to read and the options to read them with, as given on the command line."""

    def __init__(
        self,
        logs: Annotated[
            list[str], typer.Argument(help="Files, folders or glob patterns. - is standard input.")
        ],
        episode: Annotated[Columns, _column("episode ids")] = None,
        action: Annotated[Columns, _column("actions")] = None,
        time: Annotated[Columns, _column("times")] = None,
        state: Annotated[Columns, _column("states")] = None,
        next_state: Annotated[Columns, _column("the states that actions led to")] = None,
        reward: Annotated[Columns, _column("rewards")] = None,
        terminated: Annotated[Columns, _column("flags for the end of a task")] = None,
        truncated: Annotated[Columns, _column("flags for a time limit")] = None,
        split: Annotated[
            str | None, typer.Option(metavar="SEPARATOR", help="Between the actions in one cell.")
        ] = None,
        time_format: Annotated[
            str | None, typer.Option(help="Spelling of times, such as '%d/%m/%Y %H:%M'.")
        ] = None,
        file_order: Annotated[
            bool, typer.Option("--file-order", help="Ignore times; keep the order of the rows.")
        ] = False,
        skip_blank: Annotated[
            bool, typer.Option("--skip-blank", help="Leave out rows with a blank cell in use.")
        ] = False,
        format: Annotated[
            str | None, typer.Option(help="csv, json, parquet, xlsx, xes, text or sc2replay.")
        ] = None,
        encoding: Annotated[str, typer.Option(help="Of CSV, JSON and text files.")] = "utf-8",
        quotes: Annotated[
            bool | None, typer.Option(help="Whether a CSV file puts quotes around cells.")
        ] = None,
        sheet: Annotated[
            list[str] | None, typer.Option(metavar="NAME", help="Of a workbook. May be repeated.")
        ] = None,
        gap: Annotated[
            str | None,
            typer.Option(help="Split episodes at longer pauses, such as 30min, or at a restart."),
        ] = None,
        drop: Annotated[
            list[str] | None, typer.Option(metavar="ACTION", help="Leave out. May be repeated.")
        ] = None,
        collapse: Annotated[
            bool, typer.Option("--collapse", help="Make each run of one action one event.")
        ] = False,
        names: NamesFile = None,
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
        self.sources, self.names = logs, names
        self.options: dict[str, Any] = {
            "episode": episode or None,
            "action": action or None,
            "time": False if file_order else time or None,
            "state": state or None,
            "next_state": next_state or None,
            "reward": reward or None,
            "terminated": terminated or None,
            "truncated": truncated or None,
            "time_format": time_format,
            "split": split,
            "skip_blank": skip_blank,
            "format": format,
            "encoding": encoding,
            "quotes": quotes,
            "sheet": sheet or None,
            "gap": gap,
            "drop": drop or (),
            "collapse": collapse,
            "names": names,
            "trust_replays": trust_replays,
        }
        self.workers: dict[str, Any] = {"threads": threads, "scheduler": scheduler}

    def take_counts(self) -> list[Path]:
        """Remove the files of saved counts from the sources, and return them."""
        saved: list[Path] = []
        logs: list[str] = []
        for source in self.sources:
            files = [] if source == STANDARD_INPUT or os.path.isdir(source) else expand(source)  # noqa: PTH112
            own = list(filter(is_saved, files))
            saved += own
            logs += [str(file) for file in files if file not in own] if own else [source]
        self.sources = logs
        return list({file.resolve(): file for file in saved}.values())

    def files(self) -> list[Path]:
        """Return the files that are read, which no output may replace."""
        return [*files_of(self.sources), *filter(None, [self.names])]

    def has_options(self) -> bool:
        """Whether any option for reading was given, besides the titles of actions."""
        return self.options | {"names": None} != Log([]).options

    def read(self, sample: int | None = None) -> "Corpus":
        """Read the log, or random episodes of it with `sample` events in all."""
        corpus = actlang.read(self.sources, **self.options, **self.workers)
        return corpus if sample is None else corpus.sample(sample)


def optional_embedding(path: Path | None) -> "Embedding | None":
    """Open the embedding that an option names, if the option was given."""
    return None if path is None else actlang.Embedding.load(path)


def is_saved(path: Path) -> bool:
    """Whether the file is one of actlang's own, and not a log."""
    from actlang.archive import saved_kind

    if ending(path.name) in FORMATS or not os.path.isfile(as_path(path)):  # noqa: PTH113
        return False
    return ending(path.name) in ("actlang", "counts") or saved_kind(path) is not None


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
