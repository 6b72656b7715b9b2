# One subject of a theophylline study, with unknown noise. The columns are those of R's Theoph.
name: theophylline
inputs:
  Time: {min: 0, max: 25, unit: h, clock: true, min_gap: 0.25}
covariates:
  Dose: 4.02
parameters:
  ka: lognormal(log(1.5), 0.7)
  ke: lognormal(log(0.08), 0.4)
  V: lognormal(log(0.46), 0.3)
  sigma: lognormal(log(0.7), 0.5)
define:
  c: Dose * ka / (V * (ka - ke)) * (exp(-ke * Time) - exp(-ka * Time))
responses:
  conc: normal(c, sigma)
design:
  budget: 11
  batch: 2
