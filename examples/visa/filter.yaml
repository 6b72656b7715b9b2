# The cut-off of a low-pass filter, from its gain at the frequencies that the analyser offers.
name: filter
inputs:
  frequency: {values: [100, 200, 500, 1000, 2000, 5000, 10000, 20000], unit: Hz}
parameters:
  cutoff: loguniform(200, 10000)
  passband: normal(1, 0.1)
responses:
  gain: normal(passband / sqrt(1 + (frequency / cutoff)^2), 0.01)
design:
  targets: [cutoff]
  budget: 40
  stop: {relative_sd: {cutoff: 0.01}}
