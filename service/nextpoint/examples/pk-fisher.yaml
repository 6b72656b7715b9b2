# One oral dose with additive noise: 15 times chosen at once, repeats allowed (Harbisher, chapter 6).
name: pk-fisher
inputs:
  t: {min: 0, max: 24, unit: h}
parameters:
  ke: lognormal(log(0.1), sqrt(0.05))
  ka: lognormal(log(1), sqrt(0.05))
  V: lognormal(log(20), sqrt(0.05))
define:
  c: 400 * ka / (V * (ka - ke)) * (exp(-ke * t) - exp(-ka * t))
responses:
  conc: normal(c, sqrt(0.1))
design:
  criterion: fisher_log_det
  batch: 15
