"""Malformed arrays must give errors, never a crash. CI also runs this under ASan and UBSan.

Real runs are recorded at the engine's door and replayed with damaged arguments, so a new entry
point is covered as soon as a method calls it.
"""

import os
from contextlib import suppress

import numpy as np
import pytest
from scipy import sparse

import celltally as ct
from celltally import _core
from celltally.deconvolution.methods import METHODS

EPISODES = int(os.environ.get("CELLTALLY_FUZZ_EPISODES", 300))
ODD_FLOATS = [np.nan, np.inf, -np.inf, -1.0, 0.0, 1e300, 1e-300]
ODD_INTEGERS = [-(2**31), -2, -1, 0, 1, 7, 1000, 2**31 - 1]


def entry_points():
    """The engine's functions, and the classes that Python can construct."""
    return [
        name
        for name, thing in vars(_core).items()
        if callable(thing) and (not isinstance(thing, type) or "self: " in thing.__init__.__doc__)
    ]


def exercise_everything(folder):
    study = ct.toy_study(n_cells=300, n_genes=300, n_donors=2, n_samples=3)
    counts = study.cells.X
    for layout in (counts.toarray(), counts.toarray("F"), sparse.csc_matrix(counts), counts):
        study.cells.X = layout
        reference = ct.Reference.from_cells(study.cells, cell_type="cell_type", sample="donor")
    runs = [{"method": method} for method in METHODS] + [
        {"method": "redeconv", "solver": "likelihood", "against_rest": True},
        {"method": "music", "tree": {"g": ["B cell", "T cell"]}, "covariance": True},
    ]
    study.bulk.round(1).to_csv(folder / "bulk.tsv", sep="\t")
    for options in runs:
        ct.deconvolve(folder / "bulk.tsv", reference, unit="tpm", **options)
    ct.differential_expression(study.cells, cell_type="cell_type", group="B cell")
    ct.deconvolve_spots(ct.toy_spots(study, side=7), reference)
    cohort = ct.toy_study(n_cells=300, n_genes=300, n_donors=2, n_samples=10)
    ct.expression(cohort.bulk, reference, sheet=cohort.sheet, trait="group", unit="tpm")
    _core.nnls(np.eye(4), np.ones(4), np.array([[1.0, -1, 0, 0]]))
    _core.minimize_lbfgsb(lambda x: (x @ x, 2 * x), np.ones(3), -np.ones(3), np.ones(3))


@pytest.fixture(scope="module")
def calls(tmp_path_factory):
    recorded = []

    def spy(name, function):
        def call(*arguments, **keywords):
            result = function(*arguments, **keywords)
            recorded.append((name, [*arguments, *keywords.values()], list(keywords), result))
            return result

        return call

    with pytest.MonkeyPatch.context() as patch, np.errstate(all="ignore"):
        for name in entry_points():
            if name != "Workers":
                patch.setattr(_core, name, spy(name, getattr(_core, name)))
        exercise_everything(tmp_path_factory.mktemp("fuzz"))
    return recorded


def damage_line(line, random):
    text = line.decode() if isinstance(line, bytes) else line
    start, end = np.sort(random.integers(0, len(text) + 1, 2))
    junk = "".join(random.choice(list('0\t".e- \n'), random.integers(0, 12)))
    return text[:start] + junk + (text[end:] if random.random() < 0.5 else "")


def damage(value, random):
    if isinstance(value, list):
        if not value or not isinstance(value[0], str | bytes) or random.random() < 0.2:
            return [value[1:], value * 2, value[::-1], []][random.integers(4)]
        place = random.integers(len(value))
        return [*value[:place], damage_line(value[place], random), *value[place + 1 :]]
    if isinstance(value, bool):
        return not value
    if isinstance(value, int):
        return int(random.choice(ODD_INTEGERS[:-1]))
    if isinstance(value, float):
        return float(random.choice(ODD_FLOATS))
    value = np.array(value, order="K")
    axis = random.integers(value.ndim)
    kind = random.integers(6)
    if kind == 0 or value.size == 0:
        length = random.choice([0, 1, max(value.shape[axis] - 1, 0), value.shape[axis] + 1])
        return np.resize(value, (*value.shape[:axis], length, *value.shape[axis + 1 :]))
    if kind == 1:
        return [value.T.copy(), value.ravel(), value[None], value[::-1]][random.integers(4)]
    odd = random.choice(ODD_FLOATS if value.dtype.kind == "f" else ODD_INTEGERS)
    if kind == 2:
        value[...] = odd
    else:
        value.flat[random.choice([0, value.size - 1, random.integers(value.size)])] = odd
    return value


def replay(name, values, keywords):
    """The call's result, or None if the engine refused it."""
    split = len(values) - len(keywords)
    with suppress(ValueError, TypeError, IndexError):
        return getattr(_core, name)(
            *values[:split], **dict(zip(keywords, values[split:], strict=True))
        )
    return None


def test_every_entry_point_is_recorded(calls):
    assert {name for name, *_ in calls} == set(entry_points()) - {"Workers"}


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_damaged_arguments_never_crash_the_engine(calls):
    random = np.random.default_rng(0)
    names = sorted({name for name, *_ in calls})
    refused = 0
    for episode in range(EPISODES):
        starts = [i for i, call in enumerate(calls) if call[0] == names[episode % len(names)]]
        start = random.choice(starts)
        name, values, keywords, original = calls[start]
        values = list(values)
        plain = [i for i, v in enumerate(values) if isinstance(v, np.ndarray | int | float | list)]
        for place in random.choice(plain, min(len(plain), random.integers(1, 3))):
            values[place] = damage(values[place], random)
        result = replay(name, values, keywords)
        refused += result is None and original is not None

        # Whatever the engine accepted and built goes on to the calls that used the sound one.
        rebuilt = {} if result is None else {id(original): result}
        for name, values, keywords, original in calls[start + 1 :]:
            if any(id(value) in rebuilt for value in values):
                later = replay(name, [rebuilt.get(id(value), value) for value in values], keywords)
                if later is not None:
                    rebuilt[id(original)] = later
    assert 0.1 * EPISODES < refused < 0.9 * EPISODES
