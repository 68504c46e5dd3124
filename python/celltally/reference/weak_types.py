"""Types that have too few cells or cannot be told apart, and the merge that mends them."""

import numpy as np

from celltally import _core
from celltally._utils.arrays import Floats, Integers
from celltally._utils.decisions import warn
from celltally._utils.errors import listing
from celltally.data.moments import Moments

from .clts import MIN_GROUP_CELLS

_MOST_NAMED = 10
# A gene tells two types apart if it differs by this many standard errors, and by this factor.
_LEAST_ERRORS, _LEAST_FOLD = 4.5, 1.5


class _Types:
    """Each type's cells, and its shares of RNA with their variance, as types are pooled."""

    def __init__(self, moments: Moments, pooled: _core.PooledTypes) -> None:
        measured = (pooled.cells > 0).all(axis=0)
        genes = slice(None) if measured.all() else measured
        self.shares = pooled.mean[:, genes].copy()
        sizes = self.shares.sum(axis=1, keepdims=True)
        self.shares /= sizes
        self.noise = pooled.variance[:, genes] / pooled.cells[:, genes]
        self.noise /= sizes**2
        self.cells = moments.by_type(moments.cells)
        self.rna = self.cells * sizes[:, 0]
        self.least_cells = 0 if moments.kind == "profiles" else MIN_GROUP_CELLS
        self.are_counts = moments.kind == "counts"
        self.members = {code: [code] for code in range(len(self.cells))}

    def is_thin(self, code: int) -> bool:
        return bool(self.cells[code] < self.least_cells)

    def weak_pairs(self) -> list[tuple[int, int]]:
        """Each thin type, and each that no gene tells from its nearest, with that neighbour."""
        codes: Integers = np.array(list(self.members))
        roots = self.shares[codes]
        np.sqrt(roots, out=roots)
        likeness: Floats = roots @ roots.T
        np.fill_diagonal(likeness, -1)
        # Every type is like a thin one within its noise, so that says nothing of the ample one.
        thin = self.cells[codes] < self.least_cells
        likeness[np.ix_(~thin, thin)] = -1
        order = np.argsort(-likeness.max(axis=1), kind="stable")
        order = order[likeness.max(axis=1)[order] >= 0]
        pairs = zip(
            codes[order].tolist(), codes[likeness.argmax(axis=1)[order]].tolist(), strict=True
        )
        return [
            (own, other) for own, other in pairs if self.is_thin(own) or self._alike(own, other)
        ]

    def _alike(self, one: int, other: int) -> bool:
        first, second = self.shares[one], self.shares[other]
        noise, rna = self.noise[[one, other]], self.rna[[one, other]]
        if self.are_counts:
            # A type that misses a gene by chance shows no variance in it, but has Poisson's.
            common = (rna[0] * first + rna[1] * second) / rna.sum()
            noise = np.maximum(noise, common / rna[:, None])
        clear = (first - second) ** 2 > _LEAST_ERRORS**2 * noise.sum(axis=0)
        first, second = first[clear], second[clear]
        return not (np.maximum(first, second) >= _LEAST_FOLD * np.minimum(first, second)).any()

    def pool(self, one: int, into: int) -> None:
        both = [one, into]
        weights = self.rna[both] / self.rna[both].sum()
        self.shares[into], self.noise[into] = (
            weights @ self.shares[both],
            weights**2 @ self.noise[both],
        )
        self.cells[into], self.rna[into] = self.cells[both].sum(), self.rna[both].sum()
        self.members[into] += self.members.pop(one)


def propose_merges(moments: Moments, pooled: _core.PooledTypes) -> dict[str, list[str]]:
    """Weak types pooled with their nearest, round by round, as `merge_types` takes them."""
    types = _Types(moments, pooled)
    return _merges(moments, types, types.weak_pairs())


def _merges(moments: Moments, types: _Types, pairs: list[tuple[int, int]]) -> dict[str, list[str]]:
    while pairs and len(types.members) > 2:
        changed: set[int] = set()
        for pair in pairs:
            if changed.isdisjoint(pair) and len(types.members) > 2:
                types.pool(*pair)
                changed.update(pair)
        pairs = types.weak_pairs()
    cells = moments.by_type(moments.cells)
    merges = {}
    for codes in types.members.values():
        if len(codes) > 1:
            names = list(moments.cell_types[sorted(codes, key=lambda code: (-cells[code], code))])
            merges[" + ".join(names)] = names
    return merges


def warn_of_weak_types(moments: Moments, pooled: _core.PooledTypes) -> None:
    """Name the types that have too few cells, and pairs that no gene tells apart."""
    names, types = moments.cell_types, _Types(moments, pooled)
    pairs = types.weak_pairs()
    thin = names[types.cells < types.least_cells]
    twins = sorted({(min(pair), max(pair)) for pair in pairs if not types.is_thin(pair[0])})
    merges = _merges(moments, types, pairs)

    def offer(concerned: set[str]) -> str:
        own = [name for name, members in merges.items() if not concerned.isdisjoint(members)]
        return f"`auto_merge` pools them as {listing(own, _MOST_NAMED)}, or " if own else ""

    if len(thin):
        warn(
            f"{listing(thin, 30)}: under {MIN_GROUP_CELLS} reference cells, too few for a "
            f"reliable estimate; {offer(set(thin))}see `drop_types` and `merge_types`",
            "few_cells",
            cell_types=thin,
            proposed_merges=merges,
        )
    if twins:
        named = [f"{names[one]!r} from {names[other]!r}" for one, other in twins[:_MOST_NAMED]]
        others = len(twins) - _MOST_NAMED
        warn(
            f"no gene tells {', or '.join(named)}"
            + (f" ({others} more such pairs)" if others > 0 else "")
            + f", so only their sum is reliable; {offer(set(names[np.ravel(twins)]))}"
            + "pool them with `merge_types`",
            "inseparable_types",
            proposed_merges=merges,
        )
