# Install this folder beside the server first: pip install ./examples/plugin
name: titration
model: titration
inputs:
  base: {min: 0, max: 25, unit: mL, clock: true, min_gap: 0.2}
covariates:
  sample_ml: 25
design:
  budget: 8
  batch: 2
