"""What a reference holds: its samples' scales, its signature and its types' likeness."""

from typing import Any

import numpy as np
import pandas as pd

from celltally._utils.errors import InputError
from celltally._utils.options import Samples
from celltally.deconvolution.methods.type_tree import linkage
from celltally.deconvolution.signatures import Signature, signature
from celltally.genes.catalog import as_symbols
from celltally.reference.clts import MIN_GROUP_CELLS
from celltally.reference.opening import as_reference
from celltally.reference.reference import Reference
from celltally.results.estimates import tidy

from .parts import canvas
from .parts.canvas import MOST_NAMES, Plot
from .parts.colors import INK, MUTED, palette
from .parts.heatmaps import heatmap
from .parts.sources import Colors, chosen
from .parts.text import inches, key_labels, label, labels

_MOST_PANELS = 24


def clts_scatter(reference: Any, *, samples: Samples | None = None, colors: Colors = None) -> Plot:
    """Each type's mean counts per cell in each sample against the baseline's, with CLTS's line.

    Args:
        reference: A Reference or its file.
        samples: The samples to show. By default all, or the 24 that agree least with the baseline.
        colors: Colours by type, in place of the palette's.
    """
    reference = _with_samples(reference)
    clts, colors = reference.clts, palette(reference.cell_types, colors)
    others = clts.fits.drop(clts.baseline)
    data = tidy(size=clts.sizes, cells=clts.cell_counts)
    data["baseline_size"] = data["cell_type"].map(clts.sizes.loc[clts.baseline])
    data = data.dropna().join(clts.fits[["slope", "intercept", "correlation"]], on="sample")
    x = f"Thousand counts per cell in {label(clts.baseline, 28)}"
    if samples is None and len(others) > _MOST_PANELS:
        x += f" (the {_MOST_PANELS} of {len(others):,} samples that agree least)"
        samples = others["correlation"].sort_values().index[:_MOST_PANELS]
    if clts.cell_counts.isin(range(1, MIN_GROUP_CELLS)).any(axis=None):
        x += f"\nhollow: under {MIN_GROUP_CELLS} cells"
    names = chosen(others.index if samples is None else samples, reference.samples, "samples")
    plot, panels = canvas.panels(names, x, "Thousand counts per cell", height=1.75)
    few_in_baseline = clts.cell_counts.loc[clts.baseline] < MIN_GROUP_CELLS
    data["few_cells"] = (data["cells"] < MIN_GROUP_CELLS) | data["cell_type"].map(few_in_baseline)
    for axes, name in zip(panels, names, strict=True):
        part, fit = data[data["sample"] == name], clts.fits.loc[name]
        small, edges = part["few_cells"], part["cell_type"].map(colors)
        x, y = part["baseline_size"] / 1e3, part["size"] / 1e3
        axes.scatter(x, y, 18, list(edges.mask(small, "white")), edgecolors=list(edges), zorder=3)
        reach = np.array([0, 1.12 * clts.sizes.loc[clts.baseline].max()])
        axes.plot(reach / 1e3, (fit["slope"] * reach + fit["intercept"]) / 1e3, c=MUTED, lw=0.8)
        axes.set(xlim=reach / 1e3, ylim=(0, None))
        agreement = f", r = {fit['correlation']:.2f}" if pd.notna(fit["correlation"]) else ""
        canvas.remark(axes, f"slope {fit['slope']:.2f}{agreement}")
    if len(colors) <= canvas.MOST_KEYED:
        types = key_labels(colors)
        canvas.add_key(plot, dict(zip(types, colors.values(), strict=True)))
        plot.set_figwidth(plot.get_figwidth() + inches(types) + 0.5)
    return canvas.finish(plot, data[data["sample"].isin(names)], colors)


def clts_correlation(reference: Any) -> Plot:
    """The correlation of the types' sizes between samples. Grey pairs share too few types.

    Args:
        reference: A Reference or its file.
    """
    table = _with_samples(reference).clts.correlations
    lowest = min(0.8, np.floor(10 * table.fillna(1).min(axis=None)) / 10)
    plot, axes = heatmap(table, "Correlation of cell sizes", (lowest, 1), "{:.2f}")
    grey = "; grey: too few types in common" if table.isna().any(axis=None) else ""
    axes.set_xlabel(f"{len(table):,} samples{grey}")
    return canvas.finish(plot, tidy(correlation=table).rename(columns={"cell_type": "other"}))


def _with_samples(source: Any) -> Reference:
    reference = as_reference(source)
    if len(reference.samples) < 2:
        raise InputError("CLTS compares samples, and the reference has one; set `sample` to donors")
    return reference


def signature_heatmap(reference: Any, *, genes_per_type: int | None = None) -> Plot:
    """The signature genes that tell most of each type, in every type, against the gene's highest.

    Args:
        reference: A Reference or its file, or a Signature.
        genes_per_type: By default as many as can be named.
    """
    found = reference if isinstance(reference, Signature) else signature(as_reference(reference))
    relative = found.mean.div(found.mean.max(axis=1), axis=0).fillna(0)
    count = max(48 // relative.shape[1], 1) if genes_per_type is None else genes_per_type
    if count < 1:
        raise InputError("`genes_per_type` must be at least 1")
    genes = _telling_genes(found.mean, count)
    symbols = pd.Index(as_symbols(genes))
    names = symbols.where(~symbols.duplicated(keep=False), genes)
    table, means = (part.loc[genes].set_axis(names) for part in (relative, found.mean))
    plot, axes = heatmap(100 * table.T, "% of the gene's highest", (0, 100))
    if len(table) > MOST_NAMES:
        axes.set_xlabel(f"{len(table):,} signature genes")
    data = tidy(mean=means, relative=table)
    return canvas.finish(plot, data.rename(columns={"sample": "gene"}))


def _telling_genes(mean: pd.DataFrame, count: int) -> pd.Index:
    """For each type in turn, the genes that are most times higher there than in any other type.

    The signature's own order puts stable genes first, which in a large cell are those that every
    cell expresses. Adding the median gene's level keeps chance zeros of faint genes from leading.
    """
    damped = mean + mean.max(axis=1).median()
    folds = {name: own / damped.drop(columns=name).max(axis=1) for name, own in damped.items()}
    best = pd.concat(fold.nlargest(count) for fold in folds.values())
    return best.index[best > 1]


def type_tree(reference: Any, *, colors: Colors = None) -> Plot:
    """The types joined by complete linkage of their log profiles. Those that join first are alike.

    Args:
        reference: A Reference or its file.
        colors: Colours by type, in place of the palette's.
    """
    from scipy.cluster.hierarchy import dendrogram

    reference = as_reference(reference)
    tree = dendrogram(linkage(reference), no_plot=True)
    types, colors = reference.cell_types[tree["leaves"]], palette(reference.cell_types, colors)
    distance, position = np.array(tree["dcoord"]), (np.array(tree["icoord"]) - 5) / 10
    names = labels(types)
    plot = canvas.new_plot(
        3.4 + inches(names), np.clip(4 / len(names), 0.15, 0.3) * len(names) + 0.6
    )
    axes = canvas.style(plot.add_subplot())
    axes.plot(distance.T, position.T, color=INK, lw=0.8)
    leaves = np.zeros(len(types)), range(len(types))
    axes.scatter(*leaves, 30, [colors[name] for name in types], zorder=3, **canvas.UNCLIPPED)
    canvas.name_rows(axes, names)
    axes.yaxis.tick_right()
    axes.tick_params(axis="y", length=0, pad=7)
    axes.spines["left"].set_visible(False)
    axes.set(xlim=(1.03 * distance.max() or 1, 0), xlabel="Distance between log profiles")
    ends = {
        "x": distance[:, :-1],
        "y": position[:, :-1],
        "xend": distance[:, 1:],
        "yend": position[:, 1:],
    }
    data = pd.DataFrame({name: values.ravel() for name, values in ends.items()})
    # The segments that touch a leaf carry its name.
    leaf = data["y"].where(data["x"] == 0, data["yend"].where(data["xend"] == 0))
    return canvas.finish(plot, data.assign(cell_type=leaf.map(dict(enumerate(types)))), colors)
