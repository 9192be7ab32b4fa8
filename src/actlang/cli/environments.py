"""The arguments that name an environment, and options given as NAME=VALUE."""

import json
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from actlang.errors import InputError

if TYPE_CHECKING:
    import gymnasium

Env = Annotated[str, Argument(help="A Gymnasium id, or module:Id to import a module first.")]
EnvOptions = Annotated[
    list[str] | None, Option(metavar="NAME=VALUE", help="For the environment. Repeatable.")
]
Workers = Annotated[int, Option(help="Processes to run the environments on.")]
Device = Annotated[str, Option(help="cpu, cuda or auto.")]
PYTHON_WORDS = {"True": True, "False": False, "None": None}


def env_maker(env: str, options: list[str] | None, **more: Any) -> Callable[[], "gymnasium.Env"]:
    """The function that makes the environment which a command names."""
    from actlang.gym.making import make

    if ":" in env:
        sys.path.append(str(Path.cwd()))  # As with `python -m`, a module in this folder is found.
    return partial(make, env, **more | named_values("--env-option", options))


def named_values(flag: str, options: list[str] | None) -> dict[str, Any]:
    """Options given as NAME=VALUE, where a value is JSON or else plain text.

    >>> named_values("--set", ["gamma=0.9", "algorithm=sac", "net_arch=[8, 8]", "k_exp=False"])
    {'gamma': 0.9, 'algorithm': 'sac', 'net_arch': [8, 8], 'k_exp': False}
    """
    values = {}
    for option in options or ():
        name, equals, text = option.partition("=")
        if not equals:
            raise InputError(f"{flag} takes NAME=VALUE, not {option!r}.")
        try:
            values[name] = json.loads(text)
        except (json.JSONDecodeError, RecursionError):
            values[name] = PYTHON_WORDS.get(text, text)
    return values
