# A bolus and then an infusion of a short-acting anaesthetic. The values are illustrative.
name: three-compartment
inputs:
  TIME: {min: 1, max: 480, unit: min, clock: true, step: 1, min_gap: 2}
parameters:
  CL: lognormal(log(1.8), 0.25)
  V1: lognormal(log(6), 0.3)
  Q2: lognormal(log(1.5), 0.3)
  V2: lognormal(log(25), 0.3)
  Q3: lognormal(log(0.9), 0.3)
  V3: lognormal(log(250), 0.3)
odes:
  central:
    rate: -CL * c - Q2 * (c - fast / V2) - Q3 * (c - slow / V3)
  fast:
    rate: Q2 * (c - fast / V2)
  slow:
    rate: Q3 * (c - slow / V3)
doses:
  - {name: induction, time: 0, amount: 140, into: central}
  - {name: maintenance, time: 10, amount: 420, duration: 60, into: central}
define:
  c: central / V1
responses:
  DV: lognormal(log(c), 0.15)
design:
  budget: 10
  batch: 5
