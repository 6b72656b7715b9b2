# Thirty sensors for a smooth field on a 50 by 50 grid. There is no trend, so the prior mean is zero.
name: square
inputs:
  x: {min: 0, max: 1, grid: 50}
  y: {min: 0, max: 1, grid: 50}
field:
  response: z
  kernel: matern52
  length: 0.2
  sd: 1
  noise_sd: 0.1
design:
  criterion: entropy
  batch: 30
