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
        help="The price of one GPU for one hour, such as H100=3.50. A price with no model applies "
        "to every other GPU. You can repeat this flag.",
        rich_help_panel=_PANEL,
    ),
]
Currency = Annotated[
    str,
    typer.Option(
        "--currency",
        envvar="GPUWARDEN_CURRENCY",
        show_envvar=False,
        help="The currency of the --price values. It is only a label, and nothing is converted.",
        rich_help_panel=_PANEL,
    ),
]
Peaks = Annotated[
    list[str] | None,
    typer.Option(
        "--peak",
        metavar="PEAK",
        help="The top speed of a GPU model at one precision, in dense TFLOP/s, such as "
        "H100:bf16=989. A job's efficiency (MFU) is measured against it. You can repeat this flag.",
        rich_help_panel=_PANEL,
    ),
]


def read_catalog(given: dict[str, Any]) -> "Catalog":
    """`given` is a command's parsed parameters."""
    from gpuwarden.usage.catalog import Catalog

    prices = repeated(given["prices"], "GPUWARDEN_PRICE")
    return Catalog(prices, repeated(given.get("peaks"), "GPUWARDEN_PEAK"), given["currency"])
