"""The options that say what GPUs cost, and what they can do."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from gpuwarden.cli.options import repeated

if TYPE_CHECKING:
    from gpuwarden.usage.catalog import Catalog

_PANEL = "Prices and peaks"

Prices = Annotated[
    list[str] | None,
    typer.Option(
        "--price",
        metavar="[MODEL=]PRICE",
        help="The price of one GPU for one hour, as in H100=3.50. A price with no model is for "
        "every other GPU. You can repeat this flag.",
        rich_help_panel=_PANEL,
    ),
]
Currency = Annotated[
    str,
    typer.Option(
        "--currency",
        envvar="GPUWARDEN_CURRENCY",
        show_envvar=False,
        metavar="NAME",
        help="The currency of the --price values, such as EUR. It is only a label.",
        rich_help_panel=_PANEL,
    ),
]
Peaks = Annotated[
    list[str] | None,
    typer.Option(
        "--peak",
        metavar="PEAK",
        help="The peak speed of a GPU model at one precision, in dense TFLOP/s, as in "
        "H100:bf16=989. Model FLOP/s utilization (MFU) is a share of it. You can repeat this flag.",
        rich_help_panel=_PANEL,
    ),
]


def read_catalog(given: dict[str, Any]) -> "Catalog":
    """`given` is a command's parsed parameters."""
    from gpuwarden.usage.catalog import Catalog

    prices = repeated(given["prices"], "GPUWARDEN_PRICE")
    return Catalog(prices, repeated(given.get("peaks"), "GPUWARDEN_PEAK"), given["currency"])
