# Each family with two covariates and a random intercept.
lifetimes <- function(eta) survival::Surv(rweibull(length(eta), 1.2, exp(-eta)), runif(length(eta)) < 0.7)
overdispersed <- function(eta) rnbinom(length(eta), 3, mu = exp(1 + eta))
noisy <- function(eta) eta + rt(length(eta), 6)
positive <- function(eta) exp(eta) * rgamma(length(eta), 3, 3)
returns <- function(eta) exp(eta / 2) * rt(length(eta), 10)
trials <- function(eta) {
  successes <- rbinom(length(eta), 10, plogis(eta + rnorm(length(eta), sd = 0.5)))
  cbind(successes, 10 - successes)
}
families <- list(
  gaussian = list(gaussian(), noisy),
  student = list(family_student(), noisy),
  poisson = list(poisson(), counts),
  negbinomial = list(family_negbinomial(), overdispersed),
  "zero-inflated poisson" = list(
    family_poisson(prior_beta(1, 1)), function(eta) counts(eta) * (runif(length(eta)) > 0.3)
  ),
  "hurdle negbinomial" = list(family_hurdle(family_negbinomial()), overdispersed),
  "truncated poisson" = list(family_truncated(family_poisson()), function(eta) pmax(counts(eta), 1)),
  binomial = list(binomial(), trials),
  "binomial, probit" = list(binomial("probit"), trials),
  betabinomial = list(family_betabinomial(), trials),
  beta = list(family_beta(), function(eta) plogis(noisy(eta) / 2)),
  gamma = list(family_gamma(), positive),
  lognormal = list(family_lognormal(), positive),
  tweedie = list(family_tweedie(), function(eta) rgamma(length(eta), 2 * counts(eta / 2), 2 / exp(eta / 2))),
  stochvol = list(family_stochvol(), returns),
  stochvol_t = list(family_stochvol_t(), returns),
  ordinal = list(
    family_ordinal(), function(eta) cut(noisy(eta), c(-Inf, -1, 0, 1, Inf), ordered_result = TRUE)
  ),
  exponential = list(family_exponential(), lifetimes),
  weibull = list(family_weibull(), lifetimes),
  loglogistic = list(family_loglogistic(), lifetimes),
  cox = list(family_cox(), lifetimes),
  custom = list(family_custom(function(y, eta) dpois(y, exp(eta), log = TRUE), link = "log"), counts)
)

table_head("family", "300 rows, s", "30,000 rows, s")
for (name in names(families)) {
  table_row(name, lapply(c(300, 30000), function(rows) {
    d <- grouped(rows)
    d$y <- families[[name]][[2]](d$eta)
    seconds(function() fit_and_summarise(input(y ~ x1 + x2 + (1 | g), d, families[[name]][[1]])))
  }))
}
