"""MuSiC's tree-guided fit: groups first, then their members under the groups' shares."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from celltally._utils.arrays import Flags, Floats
from celltally._utils.errors import InputError, listing
from celltally.data.moments import sorted_names
from celltally.deconvolution.problem import Problem

from .music_engine import Rounds, WeightedFit, build_basis, fit_weighted
from .type_tree import Node

_MARKER_FOLD = 2
_MARKERS_PER_MEMBER = 150
_NOISE_SHARE = 2e-5  # keeps a few chance counts from passing for a stable marker


def fit_tree(
    problem: Problem,
    root: Node,
    given_markers: dict[str, Any],
    rounds: Rounds,
    covariance: bool,
    keep_weights: bool,
) -> tuple[WeightedFit, dict[str, pd.DataFrame]]:
    """The last stage's fit, which is of the types, and tables of the tree and its shares."""
    groups = [node for node in root.walk() if node.children and node is not root]
    markers = {
        group.name: problem.named_genes(given_markers[group.name], "tree_markers")[problem.genes]
        if group.name in given_markers
        else _found_markers(problem, group)
        for group in groups
    }
    stage = [root]
    stages: list[WeightedFit] = []
    shares: dict[str, Floats] = {}
    while any(node.children for node in stage):
        parent_of = {
            child.name: (parent, child)
            for parent, node in enumerate(stage)
            for child in node.children or (node,)
        }
        ordered = [parent_of[name] for name in sorted_names(pd.Series(list(parent_of)), "node")]
        split, stage = stage, [child for _, child in ordered]
        genes = problem.genes[_stage_genes(split, stage, markers, len(problem.genes))]
        basis = build_basis(problem.reference, genes, covariance, _pooling(stage))
        parents = np.array([parent for parent, _ in ordered])
        constraint = (parents, stages[-1].fractions) if stages else None
        stages.append(
            fit_weighted(
                problem, basis, genes, rounds, keep_weights=keep_weights, parents=constraint
            )
        )
        shares |= {n.name: stages[-1].fractions[:, i] for i, n in enumerate(stage) if n.children}

    members = [
        (group.name, child.name, markers[group.name].sum())
        for group in groups
        for child in group.children
    ]
    tables = {
        "tree": pd.DataFrame(members, columns=["group", "member", "markers"]),
        "group_fractions": pd.DataFrame(shares, problem.samples).reset_index(names="sample"),
    }
    converged = np.logical_and.reduce([fitted.converged for fitted in stages])
    return replace(stages[-1], converged=converged), tables


def _pooling(nodes: list[Node] | tuple[Node, ...]) -> dict[str, str]:
    return {name: node.name for node in nodes if node.children for name in node.types}


def _stage_genes(
    split: list[Node], stage: list[Node], markers: dict[str, Flags], n_genes: int
) -> Flags:
    """The markers of the groups being split (at the root, all genes), where every group that is
    still pooled is uniform: a pooled profile is wrong for a gene that its members differ in."""
    chosen = np.zeros(n_genes, bool)
    for node in split:
        if node.children:
            chosen |= markers.get(node.name, True)
    for node in stage:
        for group in node.walk():
            if group.children:
                chosen &= ~markers[group.name]
    if chosen.sum() < len(stage):
        raise InputError(
            f"the tree leaves {chosen.sum()} genes to tell {listing(n.name for n in stage)} apart; "
            "give other markers, or fewer levels"
        )
    return chosen


def _found_markers(problem: Problem, group: Node) -> Flags:
    """Per member, the genes whose lead over its siblings is largest against the donors' spread."""
    pooling = _pooling(group.children)
    basis = build_basis(problem.reference, problem.genes, groups=pooling)
    types = problem.reference.cell_types.map(lambda name: pooling.get(name, name))
    members = sorted_names(types.to_series(), "node").get_indexer([n.name for n in group.children])
    counts, sizes = basis.design[:, members], basis.sizes[members]
    variance = (basis.variance[:, members] + _NOISE_SHARE**2) * sizes**2
    runner_up, highest = np.sort(counts, axis=1)[:, -2:].T
    lead = (highest - runner_up) / np.sqrt(variance.sum(axis=1))
    leader = np.where(highest > _MARKER_FOLD * runner_up, counts.argmax(axis=1), -1)
    best_first = np.argsort(-lead)
    markers = np.zeros(len(counts), bool)
    for member in range(len(members)):
        markers[best_first[leader[best_first] == member][:_MARKERS_PER_MEMBER]] = True
    return markers
