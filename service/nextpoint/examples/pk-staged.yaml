# One oral dose, and 15 blood samples in five stages (the model of Ryan et al. 2014).
name: pk-staged
inputs:
  t: {min: 0, max: 24, unit: h, clock: true, min_gap: 0.25}
parameters:
  ke: lognormal(log(0.1), sqrt(0.05))  # elimination rate, 1/h
  ka: lognormal(log(1), sqrt(0.05))    # absorption rate, 1/h
  V: lognormal(log(20), sqrt(0.05))    # volume, L
define:
  dose: 400
  c: dose * ka / (V * (ka - ke)) * (exp(-ke * t) - exp(-ka * t))
responses:
  conc: normal(c, sqrt(0.1 + 0.01 * c^2))
design:
  budget: 15
  batch: 3
