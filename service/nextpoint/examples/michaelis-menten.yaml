# A drug whose elimination saturates, given daily. The values are illustrative.
name: michaelis-menten
inputs:
  TIME: {min: 0, max: 120, unit: h, clock: true, step: 0.5, min_gap: 1}
parameters:
  Vmax: lognormal(log(20), 0.25)
  Km: lognormal(log(5), 0.5)
  V: lognormal(log(45), 0.2)
odes:
  central:
    rate: -Vmax * c / (Km + c)
doses:
  - {name: loading, time: 0, amount: 800, duration: 0.5, into: central}
  - {name: daily, time: 24, amount: 300, duration: 0.5, into: central, every: 24, count: 3}
define:
  c: central / V
responses:
  DV: normal(c, 0.3 + 0.08 * c)
design:
  targets: [Vmax, Km]
  budget: 5
