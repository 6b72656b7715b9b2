# An anticoagulant's concentration, and the clotting activity whose synthesis it inhibits. In a
# NONMEM file they are DVID 1 and 2. The values are illustrative.
name: pk-pd
inputs:
  TIME: {min: 0.5, max: 144, unit: h, clock: true, step: 0.5, min_gap: 1}
parameters:
  CL: lognormal(log(0.13), 0.3)
  V: lognormal(log(8), 0.2)
  ka: lognormal(log(0.8), 0.6)
  baseline: lognormal(log(96), 0.06)
  IC50: lognormal(log(1.2), 0.4)
  kout: lognormal(log(0.05), 0.2)
odes:
  gut:
    rate: -ka * gut
  central:
    rate: ka * gut - CL * c
  activity:
    rate: kout * (baseline * IC50 / (IC50 + c) - activity)
    initial: baseline
doses:
  - {time: 0, amount: 100, into: gut}
define:
  c: central / V
responses:
  conc: normal(c, sqrt(0.3^2 + (0.1 * c)^2))
  pca: normal(activity, 4)
design:
  budget: 6
  batch: 2
