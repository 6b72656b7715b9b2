# Where to measure the slopes of a plane when the noise is correlated over short distances.
# The problem is from Harbisher's thesis (2020), section 5.2.
name: trend
inputs:
  x: {min: -0.5, max: 0.5}
  y: {min: -0.5, max: 0.5}
field:
  response: z
  kernel: squared_exponential
  length: sqrt(0.0005)
  sd: sqrt(0.9)
  noise_sd: sqrt(0.1)
  trend: [x, y]
  trend_sd: 10
design:
  criterion: fisher_trace
  targets: [trend]
  batch: 100
