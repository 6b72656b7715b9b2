# A design by PopED. Arguments: the job, the repeats, whether to use every core, and its methods.
# Each line that is printed after "design" holds the seconds, and then the times.
library(PopED)
arguments <- commandArgs(trailingOnly = TRUE)

# Both use its own closed forms and error models, which are quicker than differential equations.
warfarin <- function() {
  individual <- function(x, a, bpop, b, bocc) {
    c(CL = bpop[1] * exp(b[1]), V = bpop[2] * exp(b[2]), KA = bpop[3] * exp(b[3]),
      Favail = 1, DOSE = 70)
  }
  create.poped.database(
    ff_fun = ff.PK.1.comp.oral.sd.CL, fg_fun = individual, fError_fun = feps.prop,
    bpop = c(0.15, 8, 1), d = c(0.07, 0.02, 0.6), sigma = 0.01, groupsize = 32,
    xt = c(0.5, 1, 2, 6, 24, 36, 72, 120), minxt = 0.25, maxxt = 120
  )
}

# Locally D-optimal at the prior's medians, which is far less work than an average over the prior.
fisher <- function() {
  individual <- function(x, a, bpop, b, bocc) {
    c(KE = bpop[1], KA = bpop[2], V = bpop[3], Favail = 1, DOSE = 400)
  }
  create.poped.database(
    ff_fun = ff.PK.1.comp.oral.sd.KE, fg_fun = individual, fError_fun = feps.add,
    bpop = c(0.1, 1, 20), sigma = 0.1, notfixed_sigma = 0, groupsize = 1,
    xt = 1.6 * 1:15, minxt = 0, maxxt = 24
  )
}

study <- get(arguments[1])()
options <- list(study, opt_xt = TRUE, parallel = as.logical(arguments[3]), method = arguments[-3:-1])
options$num_cores <- parallel::detectCores()

# R compiles a function on its first calls.
for (call in 1:3) evaluate_design(study)
for (seed in seq_len(as.integer(arguments[2]))) {
  set.seed(seed)
  seconds <- system.time(found <- do.call(poped_optim, options))
  cat("\ndesign", seconds[["elapsed"]], found$poped.db$design$xt, "\n")
}
