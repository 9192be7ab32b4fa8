"""The demo, which needs no download."""

from pathlib import Path
from typing import Annotated

from typer import Option

import actlang
from actlang.cli.options import Json, Seed
from actlang.cli.output import emit, summary_lines
from actlang.files import make_folder


def demo(
    output: Annotated[Path, Option("--output", "-o", help="Folder for the demo's files.")] = Path(
        "actlang-demo"
    ),
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Generate a log of a made-up shop, and learn what its actions mean."""
    from actlang.corpus.example import write_shop_log

    folder = make_folder(output)
    log, model = folder / "generated-shop.csv", folder / "generated-shop.actlang"
    write_shop_log(log, seed=seed)
    corpus = actlang.read(log)
    embedding = actlang.fit(corpus, seed=seed)
    embedding.save(model)
    summary = actlang.summarize(corpus)
    similar = {a: embedding.similar(a, 2) for a in ("pay by card", "type query", "open chat")}
    lines = [
        "This log is generated: visits to a made-up shop. actlang sees only the order of actions.",
        "",
        *summary_lines(summary),
        "",
        *(
            f"{action:<12} is like {', '.join(f'{b} ({cosine:.2f})' for b, cosine in found)}"
            for action, found in similar.items()
        ),
        "",
        f'Try: actlang similar {model} "read reviews"',
    ]
    emit(
        {"generated": True, "log": summary, "model": str(model), "similar": similar}, lines, as_json
    )
