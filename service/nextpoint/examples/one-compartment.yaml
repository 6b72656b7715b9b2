# One patient on an oral drug, twice a day. The aim is the exposure on the third day.
name: one-compartment
inputs:
  TIME: {min: 0, max: 72, unit: h, clock: true, step: 0.25, min_gap: 0.5}
covariates:
  WT: 70
parameters:
  CL: lognormal(log(4 * (WT / 70)^0.75), 0.35)
  V: lognormal(log(50 * WT / 70), 0.25)
  ka: lognormal(log(1.2), 0.5)
odes:
  gut:
    rate: -ka * gut
  central:
    rate: ka * gut - CL / V * central
doses:
  - {name: tablet, time: 0, amount: 200, into: gut, every: 12, count: 6}
define:
  c: central / V
  auc_day3: auc(c, 48, 72)
  peak: cmax(c, 60, 72)
responses:
  DV: normal(c, sqrt(0.1^2 + (0.12 * c)^2))
lloq: {DV: 0.2}
design:
  targets: [auc_day3]
  budget: 4
