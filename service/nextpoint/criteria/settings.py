"""How a criterion is computed: `design.criterion_settings`, checked."""

from typing import NamedTuple

QUADRATURES = ("gauss", "adaptive")
EXPECTATIONS = ("auto", "quasi_monte_carlo", *QUADRATURES, "exact")
APPROXIMATIONS = ("importance", "metropolis", "laplace", "mixture", "network")
POSTERIORS = ("auto", "linearised", *APPROXIMATIONS)


class Settings(NamedTuple):
    """A count of zero leaves the choice to the criterion."""

    expectation: str = "auto"
    posterior: str = "auto"
    draws: int = 0
    nodes: int = 0
    training_steps: int = 0
    # Whether the prior's precision counts in the alphabet and variance criteria.
    prior: bool = True
    # What `fisher_scaled` divides each target's information by. Empty for adaptive weights.
    scales: tuple[float, ...] = ()

    @property
    def follows_results(self) -> bool:
        """Whether a posterior is to be found for each result that a design might give."""
        return self.expectation == "exact" or self.posterior in APPROXIMATIONS


DEFAULTS = Settings()
