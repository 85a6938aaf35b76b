"""`darkloom summary`."""

from pathlib import Path
from typing import Annotated

import typer

from darkloom_app.cli.console import say, say_table, tell


def command(
    cfg: Annotated[Path, typer.Argument(help="A Darknet cfg.")],
    plan: Annotated[
        bool, typer.Option("--plan", help="Also list the steps and buffers that run one picture.")
    ] = False,
) -> None:
    """Show a network's layers, shapes, cost and receptive field."""
    from darkloom.graph.compiler import compile_graph
    from darkloom.graph.listing import describe
    from darkloom.graph.request import PlanRequest
    from darkloom.layers.architecture import Architecture
    from darkloom.models.summary import summarise

    architecture = Architecture.read(cfg)
    net, layers = architecture.net, summarise(architecture)
    say_table(
        ("Layer", "Line", "Output", "Parameters", "BFLOPs", "Receptive field"),
        (
            (
                f"{it.index:3} {it.name} {it.details}",
                it.line,
                f"{it.width} x {it.height} x {it.channels}",
                f"{it.parameters:,}" if it.parameters else "",
                f"{it.flops / 1e9:.3f}" if it.flops else "",
                it.receptive_field,
            )
            for it in layers
        ),
    )
    say(
        f"Input {net.width} x {net.height} x {net.channels}; "
        f"{sum(it.parameters for it in layers):,} parameters; "
        f"{sum(it.flops for it in layers) / 1e9:.3f} BFLOPs."
    )
    if plan:
        request = PlanRequest(1, net.height, net.width, architecture.final_layers)
        say("\n".join(["", *describe(compile_graph(architecture.trace(request)))]))
    for note in (*architecture.warnings(), *architecture.without_effect()):
        tell(note)
