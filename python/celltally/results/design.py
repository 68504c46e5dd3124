"""The design matrix of a linear model over the columns of a sample sheet."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import product
from math import prod

import numpy as np
import pandas as pd

from celltally._utils.arrays import Floats
from celltally._utils.errors import InputError, listing
from celltally._utils.limits import check_memory


@dataclass(frozen=True)
class Coefficient:
    """What a column of the design stands for. A number has no level and no control."""

    variables: tuple[str, ...]  # several for an interaction
    levels: tuple[str, ...]
    controls: tuple[str, ...]

    @property
    def labels(self) -> dict[str, str | None]:
        parts = {"trait": self.variables, "level": self.levels, "control": self.controls}
        return {key: ":".join(names) or None for key, names in parts.items()}


@dataclass(frozen=True)
class Design:
    """The trait's columns come first and a constant last. All but the constant are centred."""

    matrix: Floats  # samples by coefficients, of full rank, in the sheet's units
    levels: list[str | None]  # the group of each of the trait's columns; [None] for a number
    control: str | None  # the group that those are compared with
    columns: list[Coefficient]  # all but the constant

    @property
    def tested(self) -> slice:
        """The trait's columns."""
        return slice(len(self.levels))


def design_matrix(
    variables: pd.DataFrame, *, batch: str | None = None, interactions: Sequence[Sequence[str]] = ()
) -> Design:
    """The design for what `read_sheet` returns, unless the samples cannot support it.

    Args:
        variables: The trait, then the columns to adjust for.
        batch: Which of them, if any, the user gave as `batch`.
        interactions: Sets of them whose products are terms too.
    """
    terms = [*((name,) for name in variables), *map(tuple, interactions)]
    levels = {name: _later_levels(variable) for name, variable in variables.items()}
    n_samples = len(variables)
    n_terms = 1 + sum(prod(len(levels[name]) for name in term) for term in terms)
    if n_samples <= n_terms:
        raise InputError(
            f"{n_samples:,} samples are too few for a model of {n_terms:,} terms; "
            "use fewer groups or `covariates`"
        )
    check_memory(48 * n_samples * n_terms, "the model", "use fewer groups or `covariates`")
    single = {name: _centred(_columns(variable)) for name, variable in variables.items()}
    blocks = [_centred(reduce(_products, (single[name] for name in term))) for term in terms]
    trait = variables.columns[0]
    if batch is not None and not _has_full_rank([single[trait], single[batch]]):
        raise InputError(
            f"{trait!r} is confounded with the batch {batch!r}, so their effects cannot be "
            f"told apart; a test needs batches that hold more than one value of {trait!r}"
        )
    if not _has_full_rank(blocks):
        place = next(at for at in range(len(terms)) if not _has_full_rank(blocks[: at + 1]))
        *earlier, name = (":".join(term) for term in terms[: place + 1])
        raise InputError(
            f"the effect of {name!r} cannot be told from that of {listing(earlier)}; "
            f"take it out of {'`covariates`' if len(terms[place]) == 1 else 'the `formula`'}"
        )
    controls = {
        name: v.cat.categories[0] for name, v in variables.select_dtypes("category").items()
    }
    columns = [
        Coefficient(
            term,
            tuple(level for level in chosen if level is not None),
            tuple(controls[name] for name in term if name in controls),
        )
        for term in terms
        for chosen in product(*(levels[name] for name in term))
    ]
    matrix = np.column_stack([*blocks, np.ones(n_samples)])
    return Design(matrix, levels[trait], controls.get(trait), columns)


def _later_levels(variable: pd.Series) -> list[str | None]:
    return [None] if variable.dtype.kind == "f" else list(variable.cat.categories[1:])


def _columns(variable: pd.Series) -> Floats:
    """A variable's columns of the design: itself, or a flag for each later level."""
    is_number = variable.dtype.kind == "f"
    columns = variable.to_frame() if is_number else pd.get_dummies(variable, drop_first=True)
    return columns.to_numpy(float)


def _centred(columns: Floats) -> Floats:
    return columns - columns.mean(axis=0)


def _products(left: Floats, right: Floats) -> Floats:
    return (left[:, :, None] * right[:, None, :]).reshape(len(left), -1)


def _has_full_rank(blocks: list[Floats]) -> bool:
    columns = np.hstack(blocks)
    if not (sizes := columns.std(axis=0)).all():
        return False
    return bool(np.linalg.matrix_rank(columns / sizes, tol=1e-7) == columns.shape[1])
