"""The posterior of a field: conjugate updates, and MCMC for its kernel parameters."""
