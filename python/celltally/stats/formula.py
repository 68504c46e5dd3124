"""Model formulas as R writes them. A formula is only ever parsed: no part of it is run."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import combinations, product
from typing import NoReturn

import numpy as np
import pandas as pd

from celltally._utils.errors import InputError, listing

_LONGEST, _DEEPEST, _MOST_TERMS = 2000, 20, 200
_TOKEN = re.compile(r"""`[^`]+`|"[^"]+"|'[^']+'|[\w.]+|\*\*|\S""")
_NAME = re.compile(r"""([`"']).+\1|[\w.]*[^\W\d][\w.]*""", re.DOTALL)
_AS_GROUPS = ("factor", "as.factor", "C")
_FUNCTIONS: dict[str, Callable[[pd.Series], pd.Series]] = {
    "log": np.log,
    "log2": np.log2,
    "log10": np.log10,
    "log1p": np.log1p,
    "sqrt": np.sqrt,
    "scale": lambda values: (values - values.mean()) / values.std(),
}


@dataclass(frozen=True)
class Variable:
    """A column of the sheet, as it is or under one function."""

    column: str
    function: str | None = None
    power: int | None = None

    @property
    def name(self) -> str:
        if self.power is not None:
            return f"I({self.column}^{self.power})"
        return f"{self.function}({self.column})" if self.function else self.column

    def values(self, variables: pd.DataFrame) -> pd.Series:
        given = variables[self.column]
        if self.name == self.column:
            return given
        if given.dtype.kind != "f":
            raise InputError(f"{self.name} in `formula` needs numbers, but the column has groups")
        apply = _FUNCTIONS.get(self.function or "", partial(pow, exp=self.power))
        with np.errstate(all="ignore"):
            values = apply(given)
        if not (is_finite := np.isfinite(values)).all():
            sample = is_finite.idxmin()
            raise InputError(
                f"{self.name} in `formula` has no value for sample {sample!r}, whose "
                f"{self.column!r} is {given[sample]:g}; use another function, such as log1p"
            )
        if values.nunique() < 2:
            raise InputError(f"{self.name} in `formula` is the same in all samples; leave it out")
        return values


Term = tuple[Variable, ...]


@dataclass(frozen=True)
class Formula:
    response: str | None  # the name on the left, if any
    variables: list[Variable]  # in the order written
    interactions: list[Term]
    categorical: list[str]
    subject: str | None


def parse_formula(text: object) -> Formula:
    """Read a formula such as "~ group * time + log(age) + factor(batch) + (1 | donor)"."""
    if not isinstance(text, str):
        raise InputError(f"`formula` must be text such as '~ group + age', not {text!r}")
    if len(text) > _LONGEST:
        raise InputError(f"`formula` is longer than {_LONGEST:,} characters")
    parser = _Parser(text)
    response = parser.response()
    terms = parser.sum()
    parser.expect("")
    if not terms:
        raise InputError("`formula` names no column to test; write it as '~ group + age'")
    interactions = sorted((term for term in terms if len(term) > 1), key=len)
    present = set(map(frozenset, terms))
    for term in interactions:
        if not present.issuperset(map(frozenset, combinations(term, len(term) - 1))):
            names = [variable.name for variable in term]
            raise InputError(
                f"`formula` has {':'.join(names)} without its parts; write {' * '.join(names)}"
            )
    variables = [term[0] for term in terms if len(term) == 1]
    return Formula(response, variables, interactions, parser.categorical, parser.subject)


class _Parser:
    """Recursive descent, with R's precedence: + is weakest, then *, then the colon."""

    def __init__(self, text: str) -> None:
        self.tokens = [*_TOKEN.findall(text), ""]
        self.categorical: list[str] = []
        self.subject: str | None = None
        self._depth = 0

    def response(self) -> str | None:
        name = self._name() if self.tokens[1:2] == ["~"] else None
        self._accept("~")
        return name

    def sum(self) -> list[Term]:
        terms = self._crossing()
        while self._accept("+"):
            terms = _distinct([*terms, *self._crossing()])
        return terms

    def _crossing(self) -> list[Term]:
        terms = self._interaction()
        while self._accept("*"):
            others = self._interaction()
            terms = _distinct([*terms, *others, *_products(terms, others)])
        return terms

    def _interaction(self) -> list[Term]:
        terms = self._atom()
        while self._accept(":"):
            terms = _products(terms, self._atom())
        return terms

    def _atom(self) -> list[Term]:
        if self._accept("1"):
            return []
        if self._accept("(", "1", "|"):
            if self.subject is not None:
                raise InputError("`formula` can have only one (1 | subject)")
            self.subject = self._name()
            self.expect(")")
            return []
        if not self._accept("("):
            return [(self._variable(),)]
        self._depth += 1
        if self._depth > _DEEPEST:
            raise InputError("`formula` has too many parentheses")
        terms = self.sum()
        self._depth -= 1
        self.expect(")")
        return terms

    def _variable(self) -> Variable:
        name = self._name()
        if not self._accept("("):
            return Variable(name)
        if name not in (known := [*_FUNCTIONS, *_AS_GROUPS, "I"]):
            raise InputError(
                f"`formula` calls {name!r}, but knows only {listing(known, 20)}; "
                "add the values to the sheet as a column"
            )
        column = self._name()
        if name == "I":
            self.expect("^", "**")
            variable = Variable(column, power=int(self.expect("2", "3", "4")))
        elif name in _AS_GROUPS:
            self.categorical.append(column)
            variable = Variable(column)
        else:
            variable = Variable(column, name)
        self.expect(")")
        return variable

    def _name(self) -> str:
        if not (found := _NAME.fullmatch(self.tokens[0])):
            self._refuse()
        token = self.tokens.pop(0)
        return token[1:-1] if found[1] else token

    def _accept(self, *tokens: str) -> bool:
        if is_next := tuple(self.tokens[: len(tokens)]) == tokens:
            del self.tokens[: len(tokens)]
        return is_next

    def expect(self, *choices: str) -> str:
        if self.tokens[0] not in choices:
            self._refuse()
        return self.tokens.pop(0)

    def _refuse(self) -> NoReturn:
        place = f"at {self.tokens[0][:40]!r}" if self.tokens[0] else "to its end"
        raise InputError(
            f"cannot read `formula` {place}; write it as '~ group * time + age + (1 | donor)', "
            "with quotes around a name that holds spaces or signs"
        )


def _products(left: list[Term], right: list[Term]) -> list[Term]:
    return _distinct([tuple(dict.fromkeys(a + b)) for a, b in product(left, right)])


def _distinct(terms: list[Term]) -> list[Term]:
    first: dict[frozenset[Variable], Term] = {}
    for term in terms:
        first.setdefault(frozenset(term), term)
    if len(first) > _MOST_TERMS:
        raise InputError(f"`formula` has more than {_MOST_TERMS} terms; use fewer")
    return list(first.values())
