# Log posterior densities for sampler.R, written from the models' definitions and without lapwing.
# Values are matrices with one column for each chain. Gradients only steer the sampler: an error in one
# would cost efficiency, not correctness.

# A hyperparameter: its map from the real line, and its log prior there with the Jacobian.
positive <- function(log_prior, start = 0) {
  list(value = exp, log_prior = function(t) log_prior(exp(t)) + t, start = start)
}
exponential_sd <- function(upper) positive(function(x) log(0.01) / upper * x, log(upper / 5))
gamma_hyper <- function(shape, rate) positive(function(x) (shape - 1) * log(x) - rate * x)
beta_hyper <- function(a, b, lower = 0) {
  list(
    value = function(t) lower + (1 - lower) * plogis(t), start = if (lower == 0) -2 else 0,
    log_prior = function(t) a * plogis(t, log.p = TRUE) + b * plogis(-t, log.p = TRUE)
  )
}

# A likelihood: one row's log density, as an expression in eta, the data and the hyperparameters.
likelihood <- function(name, log_density, data, ...) {
  list(name = name, log_density = substitute(log_density), data = data, hypers = list(...))
}
binomial_rows <- function(y, n = 1) {
  likelihood("binomial", y * eta - n * log(1 + exp(eta)), list(y = as.numeric(y), n = n)) # nolint
}
poisson_rows <- function(y) likelihood("poisson", y * eta - exp(eta), list(y = y))

# A term: `effects(z, h)` is linear in z, `pull(g, h)` is its transpose, and z is N(0, spread(h)^2).
# `design(u)` takes effects to rows, and `gather(g)` is its transpose.
by_chain <- function(x, h) x * rep(h, each = nrow(x))
indexed_term <- function(label, index, size, hypers, effects, pull, spread = NULL) {
  index <- factor(index)
  codes <- as.integer(index)
  list(
    label = label, levels = levels(index), size = size, hypers = hypers, effects = effects, pull = pull,
    spread = spread, design = function(u) u[codes, , drop = FALSE], gather = function(g) rowsum(g, codes)
  )
}

# `centring` runs from 0, which suits levels with little data, to 1. It leaves the model unchanged.
iid_term <- function(name, index, upper, centring = 0) {
  scaled <- function(z, h) by_chain(z, h$sd^(1 - centring))
  indexed_term(
    sprintf("iid(%s)", name), index, nlevels(factor(index)), list(sd = exponential_sd(upper)), scaled, scaled,
    if (centring > 0) function(h) h$sd^centring
  )
}

# A field with the generalised inverse of `structure` as its covariance, scaled to a geometric mean of 1.
intrinsic_term <- function(label, index, structure, upper) {
  parts <- eigen(structure, symmetric = TRUE)
  proper <- parts$values > 1e-9
  root <- by_chain(parts$vectors[, proper], 1 / sqrt(parts$values[proper]))
  root <- root / exp(mean(log(rowSums(root^2))) / 2)
  indexed_term(
    label, index, sum(proper), list(sd = exponential_sd(upper)),
    function(z, h) by_chain(root %*% z, h$sd), function(g, h) by_chain(crossprod(root, g), h$sd)
  )
}

ar1_term <- function(name, index, upper, a, b) {
  size <- length(unique(index))
  innovations <- function(z, h) by_chain(z, h$sd) * rbind(1, outer(rep(1, size - 1), sqrt(1 - h$rho^2)))
  recurse <- function(x, rho, times) {
    x <- t(x)
    last <- 0
    for (time in times) x[, time] <- last <- x[, time] + rho * last
    t(x)
  }
  indexed_term(
    sprintf("ar1(%s)", name), index, size, list(sd = exponential_sd(upper), rho = beta_hyper(a, b, -1)),
    function(z, h) recurse(innovations(z, h), h$rho, 1:size),
    function(g, h) innovations(recurse(g, h$rho, size:1), h)
  )
}

# Correlated intercepts and slopes. In two dimensions LKJ(eta) is beta(eta, eta) on (cor + 1) / 2.
slope_term <- function(name, index, slope, x, upper, eta) {
  groups <- iid_term(name, index, upper)
  one <- seq_len(groups$size)
  top <- function(z) z[one, , drop = FALSE]
  bottom <- function(z) z[-one, , drop = FALSE]
  list(
    label = groups$label, size = 2 * groups$size,
    levels = c(outer(groups$levels, c("(Intercept)", slope), paste, sep = ",")),
    hypers = list(a = exponential_sd(upper), b = exponential_sd(upper), cor = beta_hyper(eta, eta, -1)),
    hyper_names = c("sd", "sd", "cor"), hyper_levels = c("(Intercept)", slope, paste0("(Intercept),", slope)),
    effects = function(z, h) {
      slopes <- by_chain(top(z), h$b * h$cor) + by_chain(bottom(z), h$b * sqrt(1 - h$cor^2))
      rbind(by_chain(top(z), h$a), slopes)
    },
    pull = function(g, h) {
      first <- by_chain(top(g), h$a) + by_chain(bottom(g), h$b * h$cor)
      rbind(first, by_chain(bottom(g), h$b * sqrt(1 - h$cor^2)))
    },
    design = function(u) groups$design(top(u)) + x * groups$design(bottom(u)),
    gather = function(g) rbind(groups$gather(g), groups$gather(x * g))
  )
}
