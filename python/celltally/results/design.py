"""The design matrix of a linear model over the columns of a sample sheet."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from celltally._utils.arrays import Floats
from celltally._utils.errors import InputError, listing
from celltally._utils.limits import check_memory


@dataclass(frozen=True)
class Design:
    """The trait's columns come first and a constant last. All but the constant are centred."""

    matrix: Floats  # samples by coefficients, of full rank, in the sheet's units
    levels: list[str | None]  # the group of each of the trait's columns; [None] for a number
    control: str | None  # the group that those are compared with

    @property
    def tested(self) -> slice:
        """The trait's columns."""
        return slice(len(self.levels))


def design_matrix(variables: pd.DataFrame, *, batch: str | None = None) -> Design:
    """The design for what `read_sheet` returns, unless the samples cannot support it.

    Args:
        variables: The trait, then the columns to adjust for.
        batch: Which of them, if any, the user gave as `batch`.
    """
    n_samples = len(variables)
    n_terms = 1 + sum(1 if v.dtype.kind == "f" else v.nunique() - 1 for _, v in variables.items())
    if n_samples <= n_terms:
        raise InputError(
            f"{n_samples:,} samples are too few for a model of {n_terms:,} terms; "
            "use fewer groups or `covariates`"
        )
    check_memory(48 * n_samples * n_terms, "the model", "use fewer groups or `covariates`")
    blocks = {name: _columns(variable) for name, variable in variables.items()}
    trait = variables.iloc[:, 0]
    if batch is not None and not _has_full_rank([blocks[trait.name], blocks[batch]]):
        raise InputError(
            f"{trait.name!r} is confounded with the batch {batch!r}, so their effects cannot be "
            f"told apart; a test needs batches that hold more than one value of {trait.name!r}"
        )
    for place, name in enumerate(blocks):
        if not _has_full_rank(list(blocks.values())[: place + 1]):
            raise InputError(
                f"the effect of {name!r} cannot be told from that of "
                f"{listing(variables.columns[:place])}; take it out of `covariates`"
            )
    control, *levels = [None, None] if trait.dtype.kind == "f" else trait.cat.categories
    return Design(np.column_stack([*blocks.values(), np.ones(n_samples)]), levels, control)


def _columns(variable: pd.Series) -> Floats:
    """A variable's centred columns of the design: itself, or a flag for each later level."""
    is_number = variable.dtype.kind == "f"
    columns = variable.to_frame() if is_number else pd.get_dummies(variable, drop_first=True)
    values = columns.to_numpy(float)
    return values - values.mean(axis=0)


def _has_full_rank(blocks: list[Floats]) -> bool:
    columns = np.hstack(blocks)
    return bool(np.linalg.matrix_rank(columns / columns.std(axis=0), tol=1e-7) == columns.shape[1])
