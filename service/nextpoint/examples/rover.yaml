# Two rovers map soil moisture. Each drives at most 60 m between readings, and a reading costs more
# the further east it is.
name: rover
inputs:
  x: {min: 0, max: 400, step: 10, unit: m}
  y: {min: 0, max: 300, step: 10, unit: m}
forbidden:
  type: Polygon
  coordinates: [[[150, 100], [250, 100], [250, 200], [150, 200], [150, 100]]]
field:
  response: moisture
  kernel: matern32
  length: 120
  sd: 5
  noise_sd: 1
  trend: [1]
  trend_mean: 25
  trend_sd: 10
design:
  criterion: mean_variance
  batch: 2
  travel: 60
  start: [{x: 0, y: 0}, {x: 0, y: 300}]
  cost: 1 + x / 400
  cost_budget: 60
  stop: {max_sd: 2}
