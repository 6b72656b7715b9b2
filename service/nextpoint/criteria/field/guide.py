"""A quick stand-in for a field criterion, which searches follow."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nextpoint.arrays import Floats
from nextpoint.criteria.field.terms import Ledger, Term
from nextpoint_client.errors import InvalidInput

# Python's share of the work of valuing a slot.
_CALLS = 60_000


@dataclass(frozen=True, eq=False)
class Sum:
    """A weighted sum of terms: one or two for each draw of the kernel parameters."""

    terms: Sequence[tuple[float, Term]]
    # The most points that a design will have.
    size: int
    # The number of settings of a point.
    settings: int
    rough = False
    stochastic = False

    @property
    def cost(self) -> float:
        """The numbers that an exchanger holds for each point of its pool."""
        return sum(self.size + term.lens.process.width + term.width for _, term in self.terms)

    @property
    def overhead(self) -> float:
        return sum(_CALLS + term.overhead for _, term in self.terms)

    @property
    def baseline(self) -> float:
        return self.value(np.zeros((0, self.settings)))

    def value(self, design: Floats) -> float:
        return float(sum(weight * term.value(term.lens.at(design)) for weight, term in self.terms))

    def slope(self, design: Floats) -> tuple[float, Floats]:
        inputs = len(self.terms[0][1].lens.process.fit.field.spans)
        total, gradient = 0.0, np.zeros((len(design), inputs))
        for weight, term in self.terms:
            try:
                view = term.lens.at(design)
                value, slopes = term.slope(view)
            except InvalidInput:
                # Between or beyond the allowed sites, a trend or a noise need not be defined.
                return -np.inf, 0 * gradient
            total, gradient = total + weight * value, gradient + weight * slopes
        return total, gradient

    def gradient(self, design: Floats, rng: np.random.Generator) -> Floats:
        return self.slope(design)[1]

    def without_each(self, design: Floats) -> Floats:
        """[points]: the value of the design less that point."""
        return np.sum([w * term.without_each(term.lens.at(design)) for w, term in self.terms], 0)

    def exchanger(self, design: Floats, pool: Floats) -> "Ledgers":
        capacity = max(self.size, len(design))
        return Ledgers(
            [
                (weight, term.ledger(term.lens.at(design), term.lens.at(pool), capacity))
                for weight, term in self.terms
            ]
        )


@dataclass(frozen=True)
class Ledgers:
    parts: Sequence[tuple[float, Ledger]]

    def values(self, slot: int) -> Floats:
        (weight, ledger), *others = self.parts
        total = weight * ledger.values(slot)
        for weight, ledger in others:
            total += weight * ledger.values(slot)
        return total

    def put(self, slot: int, choice: int) -> None:
        for _, ledger in self.parts:
            ledger.put(slot, choice)
