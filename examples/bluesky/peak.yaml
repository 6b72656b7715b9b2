# A motor moves a sample through a beam. Where is the peak, and how wide is it?
name: peak
inputs:
  position: {min: -5, max: 5, step: 0.05, unit: mm}
parameters:
  centre: uniform(-4, 4)
  width: lognormal(log(0.5), 0.4)
  height: lognormal(log(1000), 0.5)
responses:
  intensity: normal(height * exp(-((position - centre) / width)^2 / 2), 20)
design:
  targets: [centre]
  budget: 60
  stop: {sd: {centre: 0.005}}
