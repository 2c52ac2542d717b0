# Checks the references of four difficult cases by a method without Markov chains: the random effects are
# integrated out on a grid, and the rest is importance-sampled. From the repository's root:
#   Rscript bench/mcmc/cross-check.R [CASE ...]
source("bench/markdown.R")
source("bench/mcmc/cases.R")

normal_weights <- function(grid, sd) proportions(dnorm(grid, 0, sd) + 1e-300)
integrate_groups <- function(log_rows, group, grid, sd) {
  sum(log(exp(rowsum(log_rows, group)) %*% normal_weights(grid, sd)))
}
sd_prior <- function(sd, upper) sum(dexp(sd, log(100) / upper, log = TRUE))

# Each gives the log posterior of the coefficients `b` and hyperparameters `h`, without the prior of `b`.
models <- list(
  chicks = function(d) {
    x <- model.matrix(~ time + Diet, d)
    function(b, h) {
      grid <- h * seq(-6, 6, by = 0.06)
      log_rows <- plogis((2 * d$y - 1) * outer(drop(x %*% b), grid, "+"), log.p = TRUE)
      integrate_groups(log_rows, d$Chick, grid, h) + sd_prior(h, 10)
    }
  },
  rats = function(d) {
    x <- model.matrix(~ rx + sex, d)
    function(b, h) {
      grid <- h[1] * seq(-6, 6, by = 0.3)
      eta <- outer(drop(x %*% b), grid, "+")
      log_rows <- d$status * (log(h[2] * d$time^(h[2] - 1)) + eta) - d$time^h[2] * exp(eta)
      integrate_groups(log_rows, d$litter, grid, h[1]) + sd_prior(h[1], 3) + dgamma(h[2], 2, 0.5, log = TRUE)
    }
  },
  ticks = function(d) {
    grid <- seq(-5, 5, by = 0.1)
    location <- d$LOCATION[match(levels(d$BROOD), d$BROOD)]
    blur <- function(log_values, sd) {
      kernel <- dnorm(grid - grid[1], 0, sd)
      log(exp(log_values) %*% toeplitz(kernel / (2 * sum(kernel) - kernel[1])))
    }
    function(b, h) {
      eta <- outer(b[1] + b[2] * d$height, grid, "+")
      rows <- blur(d$TICKS * eta - exp(eta) - lfactorial(d$TICKS), h[3])
      integrate_groups(blur(rowsum(rows, d$BROOD), h[2]), location, grid, h[1]) + sd_prior(h, 3)
    }
  },
  # A nest has two predictors, deprived and satiated, and each row depends on one of them.
  owls = function(d) {
    grid <- seq(-7, 4, by = 0.1)
    counts <- dpois(d$y, exp(outer(d$logBroodSize, grid, "+")))
    intercept <- outer(grid, grid, "+") / 2
    slope <- -outer(grid, grid, "-")
    function(b, h) {
      if (max(h[3:4]) >= 1) return(-Inf)
      log_rows <- log(h[4] * (d$y == 0) + (1 - h[4]) * counts + 1e-300)
      side <- function(fed) exp(rowsum(log_rows * (d$fed == fed), d$nest))
      prior <- dnorm(intercept, b[1], h[1]) *
        dnorm(slope, b[2] + h[3] * h[2] / h[1] * (intercept - b[1]), h[2] * sqrt(1 - h[3]^2))
      sum(log(rowSums(side(-0.5) %*% prior * side(0.5)))) + sd_prior(h[1:2], 2) + log(1 - h[3]^2)
    }
  }
)

# The proposal is a t on 5 degrees of freedom. It starts from the reference, and is refitted twice.
importance_sample <- function(log_density, centre, covariance) {
  for (n in c(1000, 1000, 10000)) {
    z <- matrix(rnorm(n * length(centre)), n) / sqrt(rchisq(n, 5) / 5)
    draws <- sweep(z %*% chol(covariance), 2, centre, "+")
    log_weights <- apply(draws, 1, log_density) + (5 + length(centre)) / 2 * log1p(rowSums(z^2) / 5)
    weights <- proportions(exp(log_weights - max(log_weights)))
    moments <- cov.wt(draws, weights)
    centre <- moments$center
    covariance <- moments$cov
  }
  error <- sqrt(colSums(weights^2 * sweep(draws, 2, centre)^2))
  list(mean = centre, sd = sqrt(diag(covariance)), error = error)
}

cross_check <- function(name, case) {
  set.seed(1)
  reference <- read.csv(reference_path(name))
  reference <- reference[reference$effect %in% c("fixed", "hyper"), ]
  is_fixed <- reference$effect == "fixed"
  lower <- ifelse(is_fixed, -Inf, ifelse(endsWith(reference$term, ".cor"), -1, 0))
  model <- models[[name]](case$data())
  log_density <- function(p) {
    if (any(p <= lower)) -Inf else model(p[is_fixed], p[!is_fixed]) - sum(p[is_fixed]^2) / 200
  }
  found <- importance_sample(log_density, reference$mean, diag(reference$sd^2))
  data.frame(
    case = name, term = reference$term, MCMC = sprintf("%.3f (%.3f)", reference$mean, reference$sd),
    quadrature = sprintf("%.3f (%.3f)", found$mean, found$sd),
    z = round((found$mean - reference$mean) / sqrt(found$error^2 + reference$mcse_mean^2), 1)
  )
}

chosen <- chosen_cases(if (length(commandArgs(TRUE))) commandArgs(TRUE) else names(models))
print_markdown(do.call(rbind, Map(cross_check, names(chosen), chosen)))
