# Fifteen sample times by acebayes. Arguments: the job and the repeats.
# Each line that is printed after "design" holds the seconds, and then the times.
library(acebayes)
arguments <- commandArgs(trailingOnly = TRUE)
evenly <- matrix(1.6 * 1:15, dimnames = list(NULL, "t"))

# Its default quadrature, over the logs of the parameters.
fisher <- function() {
  curve <- ~ 400 * exp(a - v) / (exp(a) - exp(e)) * (exp(-exp(e) * t) - exp(-exp(a) * t))
  prior <- list(mu = c(a = 0, v = log(20), e = log(0.1)), sigma2 = 0.05)
  acenlm(curve, evenly, prior, criterion = "D", lower = 0, upper = 24)$phase2.d
}

# Its own estimate of this model's gain, for times scaled to [-1, 1]. The defaults take hours.
staged <- function() {
  choices <- seq(-1, 1, length.out = 10000)
  apart <- function(d, i, j) {
    nearest <- do.call(pmin, lapply(d[-i, 1], function(other) abs(choices - other)))
    choices[nearest > 0.25 / 12]
  }
  found <- ace(utilcomp15sig, evenly / 12 - 1, B = c(2000, 500), N1 = 5, N2 = 0, limits = apart)
  12 * (found$phase2.d + 1)
}

for (seed in seq_len(as.integer(arguments[2]))) {
  set.seed(seed)
  seconds <- system.time(times <- get(arguments[1])())
  cat("\ndesign", seconds[["elapsed"]], times, "\n")
}
