# The family's `what` at each response in `y`, with every hyperparameter at its start (its value, if fixed).
family_at <- function(family, y, eta, what, values = list(), rows = seq_len(NROW(y))) {
  observed <- bind_response(family, y, values = values)
  parameters <- vapply(observed$hypers, function(hyper) hyper$start, 0)
  evaluate_family(observed, parameters, rep_len(eta, length(rows)), what, rows, seed = 1)
}

# A family at the predictor 0.4, and R's own functions for the same distribution. `response` turns values
# into the family's response, and `per` is what the family's mean is divided by.
continuous_case <- function(family, density, cdf, range = c(-Inf, Inf), values = list()) {
  y <- c(-2.5, 0.01, 0.3, 0.9, 4)
  list(
    family = family, density = density, cdf = cdf, range = range, y = y[y > range[1] & y < range[2]],
    response = identity, per = 1, values = values
  )
}

discrete_case <- function(family, mass, y = 0:150, response = identity, per = 1) {
  list(family = family, mass = mass, y = y, response = response, per = per, values = list())
}

count_cases <- function(family, mass, y = 0:150, ...) {
  positive <- mass[-1] / (1 - mass[1])
  list(
    discrete_case(family(0), mass, y, ...),
    discrete_case(family(0.3), 0.3 * (y == 0) + 0.7 * mass, y, ...),
    discrete_case(family_hurdle(family(0), zero = 0.3), c(0.3, 0.7 * positive), y, ...),
    discrete_case(family_truncated(family(0)), positive, y[-1], ...)
  )
}

scaled_t_case <- function(family, location, sd) {
  scale <- sd * sqrt(7 / 9)
  continuous_case(family, \(y) dt((y - location) / scale, 9) / scale, \(y) pt((y - location) / scale, 9))
}

named_case <- function(family, name, ..., range = c(-Inf, Inf), values = list()) {
  arguments <- list(...)
  with_prefix <- function(prefix) function(y) do.call(paste0(prefix, name), c(list(y), arguments))
  continuous_case(family, with_prefix("d"), with_prefix("p"), range, values)
}

probability_cases <- function(link, eta) {
  inverse <- make.link(link)$linkinv
  p <- inverse(eta)
  pairs <- function(y) cbind(y, 12 - y)
  beta_mass <- choose(12, 0:12) * beta(0:12 + 6 * p, 12:0 + 6 * (1 - p)) / beta(6 * p, 6 * (1 - p))
  c(
    count_cases(\(zeros) family_binomial(zeros, link), dbinom(0:12, 12, p), 0:12, pairs, 12),
    count_cases(\(zeros) family_betabinomial(6, zeros, link), beta_mass, 0:12, pairs, 12),
    list(
      named_case(family_beta(6, link), "beta", 6 * p, 6 * (1 - p), range = 0:1),
      discrete_case(family_ordinal(c(0.5, 1), link), diff(c(0, inverse(c(0, 0.5, 1.5) - eta), 1)), 1:4)
    )
  )
}

survival_cases <- function(eta) {
  times <- c(0, Inf)
  list(
    named_case(family_exponential(), "exp", exp(eta), range = times),
    named_case(family_weibull(1.6), "weibull", 1.6, exp(-eta / 1.6), range = times),
    named_case(family_lognormal(0.6), "lnorm", eta, 0.6, range = times),
    continuous_case(
      family_loglogistic(6), \(y) dlogis(log(y), eta, 1 / 6) / y, \(y) plogis(log(y), eta, 1 / 6), times
    )
  )
}

family_cases <- function(eta) {
  mu <- exp(eta)
  logistic <- family_custom(
    \(y, eta, s) dlogis(y, eta, s, log = TRUE),
    s = 0.7, cdf = \(y, eta, s) plogis(y, eta, s), quantile = \(p, eta, s) qlogis(p, eta, s)
  )
  custom_count <- family_custom(
    \(y, eta) dpois(y, exp(eta), log = TRUE),
    link = "log", cdf = \(y, eta) ppois(y, exp(eta)), quantile = \(p, eta) qpois(p, exp(eta)), discrete = TRUE
  )
  c(
    list(
      named_case(family_gaussian(0.8), "norm", eta, 0.8),
      named_case(family_gaussian(0.8, link = "log"), "norm", mu, 0.8),
      named_case(family_gaussian(se = 0.6), "norm", eta, 0.6, values = list(se = 0.6)),
      named_case(family_gaussian(0.8, se = 0.6), "norm", eta, 1, values = list(se = 0.6)),
      scaled_t_case(family_student(9, 0.8), eta, 0.8),
      named_case(family_stochvol(), "norm", 0, sqrt(mu)),
      scaled_t_case(family_stochvol_t(9), 0, sqrt(mu)),
      named_case(family_gamma(2.5), "gamma", 2.5, 2.5 / mu, range = c(0, Inf)),
      named_case(logistic, "logis", eta, 0.7),
      discrete_case(custom_count, dpois(0:150, mu))
    ),
    count_cases(family_poisson, dpois(0:150, mu)),
    count_cases(\(zeros) family_negbinomial(2.5, zeros), dnbinom(0:150, 2.5, mu = mu)),
    unlist(lapply(c("logit", "probit", "cloglog"), probability_cases, eta), recursive = FALSE),
    survival_cases(eta)
  )
}
