"""The density of the present posterior, at any position."""

from typing import NamedTuple

from nextpoint.arrays import Floats
from nextpoint.model.data import Data
from nextpoint.posterior.mixture import Mixture


class Density(NamedTuple):
    data: Data
    # What other subjects taught has no density at hand, so a mixture stands in for it all.
    stand_in: Mixture | None = None

    def at(self, positions: Floats) -> tuple[Floats, Floats]:
        """The parameters at each position, and the log density there, not normalised."""
        data = self.data
        theta, log_prior = data.model.constrain(data.covariates, positions)
        if self.stand_in:
            return theta, self.stand_in.log_density(positions)
        return theta, log_prior + data.log_likelihood(theta, slice(None))
