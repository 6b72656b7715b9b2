# Cohorts of 12 who take one oral dose. Each cohort's schedule is designed in the light of the last.
name: cohort
inputs:
  TIME: {min: 0.25, max: 48, unit: h, clock: true, step: 0.25, min_gap: 0.5}
covariates:
  WT: 70
parameters:
  tvCL: lognormal(log(3), 0.5)
  tvV: lognormal(log(32), 0.4)
  tvka: lognormal(log(1.5), 0.5)
  sdCL: lognormal(log(0.3), 0.4)
  sdV: lognormal(log(0.2), 0.4)
  sdka: lognormal(log(0.6), 0.4)
  sigma: lognormal(log(0.6), 0.5)
individual:
  CL: lognormal(log(tvCL * (WT / 70)^0.75), sdCL)
  V: lognormal(log(tvV * WT / 70), sdV)
  ka: lognormal(log(tvka), sdka)
odes:
  gut:
    rate: -ka * gut
  central:
    rate: ka * gut - CL / V * central
doses:
  - {time: 0, amount: 320, into: gut}
define:
  c: central / V
responses:
  DV: normal(c, sigma)
design:
  criterion: fisher_log_det
  subjects: 12
  budget: 5
  batch: 5
