# One patient on vancomycin infusions, with the population values of Goti et al. 2018.
name: two-compartment
inputs:
  TIME: {min: 0, max: 96, unit: h, clock: true, step: 0.25, min_gap: 1}
covariates:
  WT: 70
  CLCREAT: 65
parameters:
  CL: lognormal(log(4.5 * (CLCREAT / 120)^0.8), sqrt(0.147))
  Vc: lognormal(log(58.4 * WT / 70), sqrt(0.510))
  Vp: lognormal(log(38.4), sqrt(0.282))
odes:
  central:
    rate: -(CL + Q) / Vc * central + Q / Vp * peripheral
  peripheral:
    rate: Q / Vc * central - Q / Vp * peripheral
doses:
  - {name: loading, time: 0, amount: 2000, duration: 2, into: central}
  - {name: daily, time: 24, amount: 1000, duration: 2, into: central, every: 24, count: 3}
define:
  Q: 6.5
  c: central / Vc
  auc_day4: auc(c, 72, 96)
responses:
  DV: normal(c, 3.4 + 0.227 * c)
design:
  targets: [auc_day4]
  budget: 4
  # In time to change the third dose.
  deadline: 46
