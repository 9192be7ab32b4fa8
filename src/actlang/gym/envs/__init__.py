"""Built-in environments. Importing actlang registers them as `actlang/<Name>-v0`."""

import gymnasium

ENVIRONMENTS = {
    "DrawSquare": ("draw_square", None),
    "GridWorld": ("gridworld", 150),
    "Navigate": ("navigate", 2000),
    "Recommender": ("recommender", 20),
    "SeekAvoid": ("seek_avoid", 120),
    "SlotMachine": ("slot_machine", 20),
}
"""Each one's module, and its default `max_episode_steps`. The module holds `<Name>`, which is the
dynamics over a batch, `<Name>Env` and `make_vector`."""


def register() -> None:
    """Register every environment, alone and as a vector, without importing any."""
    for name, (module, max_episode_steps) in ENVIRONMENTS.items():
        gymnasium.register(
            f"actlang/{name}-v0",
            entry_point=f"{__name__}.{module}:{name}Env",
            vector_entry_point=f"{__name__}.{module}:make_vector",
            max_episode_steps=max_episode_steps,
        )
