"""What the report says of a result of spots."""

from collections.abc import Callable
from functools import partial
from typing import Any

from celltally.plotting.parts.sources import shares
from celltally.plotting.spots import mapped_sections, spot_fractions, spot_types
from celltally.results.result import Result

from .methods import counted, describe_reference

_MOST_SECTIONS, _MOST_TYPES = 6, 24  # drawn; `celltally plot` draws any other

SPOT_CAUTIONS = [
    "A spot holds few cells, so its fractions are rough: on spots of known composition the error "
    "was 8 to 12 percentage points. Patterns over many spots are surer.",
    "A type that is absent from a spot still gets a small share, most of all if it resembles one "
    "that is present.",
]


def drawn_sections(result: Result) -> list[str]:
    return mapped_sections(result)[:_MOST_SECTIONS]


def spot_figures(result: Result) -> dict[str, Callable[[], Any]]:
    """What draws each map, under the name that the page uses."""
    means = shares(result)[0].mean()
    figures: dict[str, Callable[[], Any]] = {}
    types = means.index[means.index.isin(means.nlargest(_MOST_TYPES).index)]
    for number, name in enumerate(drawn_sections(result), 1):
        figures[f"leading types {number}"] = partial(spot_types, result, section=name)
        figures[f"fractions {number}"] = partial(
            spot_fractions, result, section=name, cell_types=types
        )
    return figures


def describe_spot_methods(run: dict[str, Any], result: Result) -> tuple[str, list[str]]:
    """The methods paragraph, and the works that it cites: none."""
    inputs, (platform,) = run["inputs"], result.facts("spot_platform")
    spots, sections = (counted(inputs["spots"][f"{n}s"], n) for n in ("spot", "section"))
    sentences = [
        f"The cell type composition of {spots} in {sections} was estimated with celltally "
        f"{run['version']}.",
        *describe_reference(inputs["reference"], run["settings"]),
        f"The counts of the {platform['genes']:,} most informative of {inputs['shared_genes']:,} "
        "shared genes were fitted as a negative binomial mixture of the types' profiles, after "
        "the profiles had been adjusted to the spots' platform by factors learned from the spots.",
    ]
    neighbours = "its neighbours and of " if mapped_sections(result) else ""
    sentences.append(
        f"Each spot had a weak Dirichlet prior at the composition of {neighbours}the whole tissue."
    )
    if result.cell_fractions is None:
        sentences.append("As cell sizes were not known, the estimates are shares of RNA.")
    else:
        given = inputs["reference"]["given_cell_sizes"]
        sizes = "supplied cell sizes" if given else "the square root of each type's RNA per cell"
        sentences.append(f"Shares of RNA were converted to shares of cells with {sizes}.")
    return " ".join(sentences), []
