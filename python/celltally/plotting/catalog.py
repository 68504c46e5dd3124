"""The figures by name, as R and the shell ask for them."""

from inspect import signature
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from celltally._utils.errors import InputError, check_choice

if TYPE_CHECKING:
    from .parts.canvas import Plot

FIGURES = {
    "composition": "each sample's cell types as stacked bars",
    "intervals": "fractions with their 90% intervals",
    "diagnostics": "how well each sample fits the reference",
    "spot_fractions": "a map of each type on a tissue section",
    "spot_types": "a map of each spot's most abundant type",
    "by_group": "fractions compared between the groups of a sample sheet",
    "by_trait": "fractions against a continuous trait of a sample sheet",
    "association": "by_group or by_trait, for tests that are already made",
    "volcano": "each type's changes of expression against their evidence",
    "gene_by_type": "one gene's mean and change in each type",
    "against_truth": "estimates against known fractions",
    "confusion": "how validation read a pure sample of each type",
    "clts_scatter": "each sample's cell sizes against the baseline's",
    "clts_correlation": "the correlation of cell sizes between samples",
    "signature_heatmap": "the signature genes in each type",
    "type_tree": "the types, joined by the likeness of their profiles",
    "fold_changes": "fold changes under CLTS against those under CP10K",
}


def plot(name: str, source: Any, **options: Any) -> "Plot":
    """Draw a figure by name, as R and the shell do.

    Args:
        name: One of `FIGURES`.
        source: What the figure's own function takes first, such as a result or a reference.
        **options: That function's options.
    """
    check_choice("name", name, FIGURES)
    draw = resolve_name(f"{__package__}:{name}")
    _, *known = signature(draw).parameters.values()
    if unknown := options.keys() - {option.name for option in known}:
        own = ", ".join(f"`{option.name}`" for option in known) or "none"
        raise InputError(f"{name} has no option `{min(unknown)}`; its options are: {own}")
    for option in known:
        if option.default is option.empty and option.name not in options:
            raise InputError(f"the figure {name} needs `{option.name}`")
    return draw(source, **options)
