"""Built-in environments. Importing actlang registers them as `actlang/<Name>-v0`."""

from functools import partial
from typing import Any

import gymnasium

# Name: module. The module has `<Name>`, its dynamics over a batch, and `<Name>Env`.
ENVIRONMENTS = {
    "DrawSquare": "draw_square",
    "GridWorld": "gridworld",
    "Navigate": "navigate",
    "Recommender": "recommender",
    "SeekAvoid": "seek_avoid",
    "SlotMachine": "slot_machine",
}


def register() -> None:
    """Register every environment, alone and as a vector, without importing any."""
    for name, module in ENVIRONMENTS.items():
        entry_point = f"{__name__}.{module}:{name}Env"
        gymnasium.register(
            f"actlang/{name}-v0", entry_point, vector_entry_point=partial(_vector, entry_point)
        )


def _vector(entry_point: str, **options: Any) -> gymnasium.vector.VectorEnv:
    from actlang.gym.envs.batch import BatchVectorEnv

    env: Any = gymnasium.envs.registration.load_env_creator(entry_point)
    return BatchVectorEnv(env, **options)
