# One cohort of 50, counted twice. Each count depends on the one before (Harbisher, section 5.1).
name: death
inputs:
  t: {min: 0, max: 10, clock: true}
parameters:
  rate: lognormal(-0.005, 0.1)
responses:
  alive: binomial(previous(alive, 50), exp(-rate * (t - previous(t, 0))))
design:
  criterion: information
  budget: 2
  batch: 2
