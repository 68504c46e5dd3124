"""Trees of cell types: found from the reference, or given by the user."""

import json
import os
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from celltally._utils.arrays import Floats
from celltally._utils.errors import InputError, listing
from celltally.reference.reference import Reference

from .music_engine import build_basis


@dataclass(frozen=True)
class Node:
    """A cell type, or a named group of nodes."""

    name: str
    children: tuple[Node, ...] = ()

    def walk(self) -> Iterator[Node]:
        yield self
        for child in self.children:
            yield from child.walk()

    @property
    def types(self) -> list[str]:
        return [node.name for node in self.walk() if not node.children]


def linkage(reference: Reference) -> Floats:
    """Complete linkage of the types' log counts per cell, as a SciPy linkage matrix."""
    from scipy.cluster import hierarchy
    from scipy.spatial.distance import pdist

    reference.check_has_two_types()
    design = build_basis(reference, np.flatnonzero(reference.usable_genes)).design
    return hierarchy.linkage(pdist(np.log(design.T + 1e-6)), method="complete")


def read_tree(tree: Any, markers: Any, reference: Reference) -> tuple[Node, dict[str, Any]]:
    """The root, whose types are the reference's, and the markers that the user gave its groups."""
    if isinstance(tree, str) and tree == "auto":
        top = _found_groups(reference)
    else:
        tree = _read_json(tree) if isinstance(tree, str | os.PathLike) else tree
        if isinstance(tree, Mapping) and "groups" in tree and set(tree) <= {"groups", "markers"}:
            tree, markers = tree["groups"], tree.get("markers") if markers is None else markers
        top = _nodes(tree)
    placed = reference.named_types(Node("", top).types if top else [], "tree")
    root = Node("", top + tuple(Node(name) for name in reference.cell_types if name not in placed))
    names = Counter(node.name for node in root.walk())
    if repeated := [name for name, count in names.items() if count > 1]:
        raise InputError(f"the `tree` uses {listing(repeated)} twice; each name may stand once")
    markers = {} if markers is None else markers
    groups = [node.name for node in root.walk() if node.children and node is not root]
    if not isinstance(markers, Mapping) or not set(markers) <= {*groups, *_group_names(tree)}:
        raise InputError(
            f"the tree's markers must be lists named for its groups: {listing(groups)}"
        )
    return root, dict(markers)


def _read_json(path: Any) -> Any:
    try:
        return json.loads(Path(path).expanduser().read_bytes())
    except ValueError as fault:
        raise InputError(f"the `tree` {path} is not JSON: {fault}") from None


def _nodes(members: Any) -> tuple[Node, ...]:
    """A name is a type, a mapping holds named groups, and a list holds either."""
    if isinstance(members, Mapping):
        groups = [(str(name), _nodes(inner)) for name, inner in members.items()]
        return tuple(inner[0] if len(inner) == 1 else Node(name, inner) for name, inner in groups)
    if isinstance(members, list | tuple):
        return tuple(node for member in members for node in _nodes(member))
    return (Node(str(members)),)


def _group_names(members: Any) -> list[str]:
    """Also those of one member, which are not nodes."""
    if isinstance(members, Mapping):
        return [*map(str, members), *_group_names(list(members.values()))]
    if isinstance(members, list | tuple):
        return [name for member in members for name in _group_names(member)]
    return []


def _found_groups(reference: Reference) -> tuple[Node, ...]:
    """The linkage, cut where its height jumps most."""
    merges = linkage(reference)
    groups = {number: [name] for number, name in enumerate(reference.cell_types)}
    n_merges = int(np.diff(merges[:, 2]).argmax()) + 1 if len(merges) > 1 else 0
    for number, (left, right) in enumerate(merges[:n_merges, :2].astype(int), len(groups)):
        groups[number] = groups.pop(left) + groups.pop(right)
    return _nodes({" + ".join(types): types for types in groups.values()})
