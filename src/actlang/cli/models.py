"""Commands that open a saved embedding."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import actlang
from actlang.cli.options import Json, Model, NamesFile
from actlang.cli.output import emit
from actlang.errors import InputError
from actlang.limits import MIN_EVENTS
from actlang.outputs import check_output

if TYPE_CHECKING:
    from actlang import Embedding


def similar(
    model: Model,
    label: Annotated[str, Argument(help="An action. Join a sequence's actions with +.")],
    n: Annotated[int, Option("-n", help="How many to list.")] = 10,
    names: NamesFile = None,
    as_json: Json = False,
) -> None:
    """List the actions closest to one action. Those too rare to trust come last."""
    from actlang.embedding.embedding import rare_in_training
    from actlang.labels import id_text, label_text

    embedding = _open(model, names)
    seen, rare = embedding.frequencies, rare_in_training(embedding)
    trusted = embedding.similar(label, n, allowed=~rare)
    doubtful = embedding.similar(label, n, allowed=rare)

    found, lines = [], ["cosine        seen  action"]
    for other, cosine in [*trusted, *doubtful][:n]:
        row = embedding.index.row(other)
        frequency = None if seen is None else int(seen[row])
        found.append(
            {
                "label": label_text(other),
                "id": id_text(other),
                "cosine": round(cosine, 6),
                "frequency": frequency,
                "rare": bool(rare[row]),
            }
        )
        warning = " (too rare to trust)" if rare[row] else ""
        lines.append(f"{cosine:6.3f} {frequency or 0:>11,}  {label_text(other)}{warning}")
    if not found:
        lines = [
            f"{label!r} never occurs beside another action, so nothing is known to be like it."
        ]
    elif rare[embedding.index.row(label)]:
        lines.append(f"{label!r} is seen under {MIN_EVENTS} times, so these may all be accidents.")
    emit(found, lines, as_json)


def export(
    model: Annotated[Path, Argument(help="A file written by `actlang fit` or `actlang train`.")],
    output: Annotated[
        Path,
        Option("--output", "-o", help="A .csv, .parquet, .txt or .onnx file, or a folder."),
    ],
    format: Annotated[
        str | None, Option(help="csv, parquet, word2vec or tensorboard. [default: by the ending]")
    ] = None,
    names: NamesFile = None,
    as_json: Json = False,
) -> None:
    """Write a model's vectors for other tools, or an agent's policy as ONNX."""
    from actlang.archive import saved_kind

    if saved_kind(model) != "agent":
        _export_vectors(model, output, format, names, as_json)
        return
    if format not in (None, "onnx") or names is not None:
        raise InputError("An agent is exported as ONNX. Leave out --format and --names.")
    check_output(output, "onnx", [model])
    from actlang import rl

    rl.load(model).export(output)
    emit({"path": str(output)}, [f"Wrote the agent's policy to {output}"], as_json)


def _export_vectors(
    model: Path, output: Path, format: str | None, names: Path | None, as_json: bool
) -> None:
    from actlang.embedding.export import PROJECTOR_FILES, format_of

    format = format_of(output, format)
    inputs = [model] if names is None else [model, names]
    if format != "tensorboard":
        check_output(output, format, inputs)
    elif output.is_dir():
        config, *tables = (output / name for name in PROJECTOR_FILES)
        check_output(config, "projector", inputs)
        for table in tables:  # They are an earlier export's only if its configuration is there.
            check_output(table, None if config.exists() else "projector", inputs)
    embedding = _open(model, names)
    embedding.export(output, format)
    result = {"path": str(output), "labels": len(embedding), "dim": embedding.dim}
    emit(result, [f"Wrote {len(embedding):,} vectors to {output}"], as_json)


def _open(model: Path, names: Path | None) -> "Embedding":
    embedding = actlang.Embedding.load(model)
    return embedding if names is None else embedding.with_names(names)
