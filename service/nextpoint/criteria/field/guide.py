"""A quick stand-in for a field criterion, which searches follow."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from nextpoint.arrays import Floats
from nextpoint.criteria.field.ledgers import Ledger
from nextpoint.criteria.field.lens import Layout
from nextpoint.criteria.field.slate import Offer, Stock
from nextpoint.criteria.field.terms import Term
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
    # A pool that many exchangers will share, and each term's stock of it.
    shared: tuple[Floats, list[Stock]] | None = None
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
    def known(self) -> int:
        return self.terms[0][1].lens.process.fit.count

    @property
    def baseline(self) -> float:
        return self.value(np.zeros((0, self.settings)))

    def value(self, design: Floats) -> float:
        return float(sum(w * term.value(Layout(term.lens, design)) for w, term in self.terms))

    def slope(self, design: Floats) -> tuple[float, Floats]:
        inputs = len(self.terms[0][1].lens.process.fit.field.spans)
        total, gradient = 0.0, np.zeros((len(design), inputs))
        for weight, term in self.terms:
            try:
                value, slopes = term.slope(Layout(term.lens, design, sloped=True))
            except InvalidInput:
                # Between or beyond the allowed sites, a trend or a noise need not be defined.
                return -np.inf, 0 * gradient
            total += weight * value
            gradient += weight * slopes
        return total, gradient

    def gradient(self, design: Floats, rng: np.random.Generator) -> Floats:
        return self.slope(design)[1]

    def without_each(self, design: Floats) -> Floats:
        """[points]: the value of the design less that point."""
        parts = [w * term.without_each(Layout(term.lens, design)) for w, term in self.terms]
        return np.sum(parts, axis=0)

    def sharing(self, pool: Floats, extra: int = 0) -> "Sum":
        return replace(self, size=self.size + extra, shared=(pool, self._stocks(pool)))

    def _stocks(self, pool: Floats) -> list[Stock]:
        if self.shared and self.shared[0] is pool:
            return self.shared[1]
        return [Stock(term.lens.at(pool), term.goal) for _, term in self.terms]

    def exchanger(self, design: Floats, pool: Floats) -> "Ledgers":
        capacity = max(self.size, len(design))
        return Ledgers(
            [
                (weight, term.ledger(Layout(term.lens, design), stock, capacity))
                for (weight, term), stock in zip(self.terms, self._stocks(pool), strict=True)
            ]
        )


@dataclass(frozen=True)
class Ledgers:
    parts: Sequence[tuple[float, Ledger]]

    def values(self, slot: int) -> Floats:
        return self._total([ledger.values(slot) for _, ledger in self.parts])

    def prospects(self, slots: slice, whole: bool) -> Floats:
        return self._total([ledger.prospects(Offer(slots, whole)) for _, ledger in self.parts])

    def _total(self, values: list[Floats]) -> Floats:
        total = values[0] if (weight := self.parts[0][0]) == 1 else weight * values[0]
        for index in range(1, len(values)):
            total += self.parts[index][0] * values[index]
        return total

    def put(self, slot: int, choice: int) -> None:
        for _, ledger in self.parts:
            ledger.put(slot, choice)
