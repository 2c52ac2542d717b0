#!/usr/bin/env Rscript
# Times what is asked of a finished fit, on a small model and on a large one: Rscript bench/prediction.R
library(lapwing)
set.seed(1)

seconds <- function(call, fit, new, times) {
  run <- function(...) system.time(eval(call, list(fit = fit, new = new)), gcFirst = FALSE)[["elapsed"]]
  median(vapply(seq_len(times), run, 0))
}

epil <- transform(MASS::epil, visit = seq_along(y), x = lbase)
small <- lgm(y ~ x + trt + lage + V4 + iid(subject) + iid(visit), epil, poisson())
patients <- transform(epil, x = x + 0.1)

sites <- data.frame(east = runif(20000), north = runif(20000), x = rnorm(20000))
sites$y <- rpois(20000, with(sites, exp(0.3 * x + sin(7 * east) * cos(5 * north))))
mesh <- mesh_2d(sites[1:2], max_edge = 0.025)
large <- lgm(y ~ x + matern(east, north, mesh = mesh), sites, poisson())
pixels <- expand.grid(
  east = seq(0.01, 0.99, length.out = 400), north = seq(0.01, 0.99, length.out = 250), x = 0
)

calls <- expression(
  fitted(fit), predict(fit, new), predict(fit, new, "response"), predict(fit, new[1:200, ], "predictive"),
  predict(fit, new, weights = 1), predict(fit, new, "response", weights = 1), lgm_draws(fit),
  lgm_draws(fit, 100, prior = TRUE), posterior_predict(fit), log_lik(fit), vcov(fit),
  lgm_contrast(fit, twice = c(x = 2)), lgm_derive(fit, ratio = exp(x)), marginal(fit, "x")
)
describe <- function(name, fit, new) {
  cat(sprintf(
    "%s: %d rows, %d latent values, %d new rows; the fit took %.3f s\n", name, nobs(fit),
    nrow(tidy(fit, "random")), nrow(new), sum(fit$timings[c("r", "engine")])
  ))
}
describe("small", small, patients)
describe("large", large, pixels)
print(right = FALSE, row.names = FALSE, data.frame(
  call = vapply(calls, deparse1, ""), small = vapply(calls, seconds, 0, small, patients, 5),
  large = vapply(calls, seconds, 0, large, pixels, 1)
))
