"""Commands that open a saved embedding."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import actlang
from actlang.cli.options import Json, Model
from actlang.cli.output import emit
from actlang.limits import MIN_EVENTS
from actlang.outputs import check_output


def similar(
    model: Model,
    label: Annotated[str, Argument(help="An action. Join a sequence's actions with +.")],
    n: Annotated[int, Option("-n", help="How many to list.")] = 10,
    as_json: Json = False,
) -> None:
    """List the actions closest to one action."""
    from actlang.labels import label_text

    embedding = actlang.load(model)
    seen = embedding.frequencies

    def rare(action: object) -> bool:
        return seen is not None and bool(seen[embedding.index.row(action)] < MIN_EVENTS)

    found = [
        {
            "label": label_text(other),
            "cosine": round(cosine, 6),
            "frequency": None if seen is None else int(seen[embedding.index.row(other)]),
            "rare": rare(other),
        }
        for other, cosine in embedding.similar(label, n)
    ]
    lines = [
        f"{row['cosine']:6.3f} {row['frequency'] or 0:>11,}  {row['label']}"
        + " (too rare to trust)" * bool(row["rare"])
        for row in found
    ]
    if lines and rare(label):
        lines.append(f"{label!r} is seen under {MIN_EVENTS} times, so these may all be accidents.")
    nothing = f"{label!r} never occurs beside another action, so nothing is known to be like it."
    emit(found, ["cosine        seen  action", *lines] if found else [nothing], as_json)


def export(
    model: Model,
    output: Annotated[
        Path, Option("--output", "-o", help="A .txt or .parquet file, or a folder for TensorBoard.")
    ],
    format: Annotated[
        str | None, Option(help="word2vec, tensorboard or parquet. [default: by the ending]")
    ] = None,
    as_json: Json = False,
) -> None:
    """Write a model's vectors for other tools."""
    embedding = actlang.load(model)
    if output.is_file():
        check_output(output, None, [model])
    embedding.export(output, format)
    result = {"path": str(output), "labels": len(embedding), "dim": embedding.dim}
    emit(result, [f"Wrote {len(embedding):,} vectors to {output}"], as_json)
