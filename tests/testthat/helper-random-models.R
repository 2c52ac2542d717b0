# Random formulas, families and data, for property tests and for bench/robustness.R.

# Each gives a family and a response for the predictor `eta`.
random_families <- list(
  gaussian = function(eta, n) list(gaussian(), rnorm(n, eta, exp(runif(1, -3, 1)))),
  student = function(eta, n) {
    list(family_student(), eta + exp(runif(1, -2, 0.5)) * rt(n, sample(c(3, 6, 30), 1)))
  },
  poisson = function(eta, n) list(poisson(), rpois(n, exp(eta + runif(1, -1, 4)))),
  negbinomial = function(eta, n) {
    list(family_negbinomial(), rnbinom(n, exp(runif(1, -1, 4)), mu = exp(eta + 1)))
  },
  inflated = function(eta, n) {
    list(
      family_poisson(zero_inflation = prior_beta(1, 1)),
      rpois(n, exp(eta + 1)) * (runif(n) > runif(1, 0, 0.5))
    )
  },
  hurdle = function(eta, n) list(family_hurdle(family_negbinomial()), rnbinom(n, 2, mu = exp(eta + 1))),
  bernoulli = function(eta, n) {
    list(binomial(sample(c("logit", "logit", "probit", "cloglog"), 1)), rbinom(n, 1, plogis(eta)))
  },
  binomial = function(eta, n) {
    trials <- sample(20, n, replace = TRUE)
    successes <- rbinom(n, trials, plogis(eta))
    list(sample(list(binomial(), family_betabinomial()), 1)[[1]], cbind(successes, trials - successes))
  },
  gamma = function(eta, n) list(family_gamma(), rgamma(n, 3, 3) * exp(eta)),
  beta = function(eta, n) list(family_beta(), plogis(eta / 2 + rnorm(n, sd = 0.5))),
  tweedie = function(eta, n) list(family_tweedie(), rgamma(n, 2 * rpois(n, exp(eta / 2)), 2 / exp(eta / 2))),
  stochvol = function(eta, n) list(family_stochvol(), rnorm(n, sd = exp(eta / 2))),
  ordinal = function(eta, n) {
    list(family_ordinal(), factor(findInterval(eta + rlogis(n), c(-1, 0, 1)), 0:3, ordered = TRUE))
  },
  survival = function(eta, n) {
    time <- rweibull(n, 1.3, exp(-eta / 1.3))
    censored <- rexp(n, 0.3 / median(time))
    family <- sample(list(family_weibull(), family_lognormal(), family_loglogistic(), family_cox()), 1)[[1]]
    list(family, survival::Surv(pmin(time, censored), time <= censored))
  }
)

# Each gives a term's call and an effect of about unit size, from the columns of random_model().
random_terms <- list(
  iid = function(d) list(quote((1 | g)), rnorm(max(d$g))[d$g]),
  crossed = function(d) list(quote((1 | h)), rnorm(max(d$h))[d$h]),
  slopes = function(d) {
    list(quote((1 + x1 | k)), rnorm(max(d$k))[d$k] + rnorm(max(d$k), sd = 0.5)[d$k] * d$x1)
  },
  rw1 = function(d) list(quote(rw1(t)), cumsum(rnorm(max(d$t), sd = max(d$t)^-0.5))[d$t]),
  rw2 = function(d) list(quote(rw2(u)), sin(6 * d$u)),
  cyclic = function(d) list(quote(rw2(month, cyclic = TRUE, nodes = 1:12)), cos(pi * d$month / 6)),
  ar1 = function(d) {
    list(quote(ar1(day)), c(stats::filter(rnorm(max(d$day), sd = 0.6), 0.8, "recursive"))[d$day])
  },
  besag = function(d) list(quote(besag(region, graph = graph)), sin(d$region / 3)),
  bym2 = function(d) list(quote(bym2(area, graph = graph)), sin(d$area / 3) + rnorm(30, sd = 0.5)[d$area]),
  interaction = function(d) {
    list(quote(besag(zone, graph = graph, group = rw1(year))), sin(d$zone / 3 + d$year))
  },
  matern = function(d) list(quote(matern(east, north)), sin(4 * d$east) * cos(3 * d$north))
)

# `seed` fixes the size, the family, up to three terms, and their sds, which may be zero.
random_model <- function(seed, most_rows = 1000) {
  set.seed(seed)
  n <- round(exp(runif(1, log(15), log(most_rows))))
  index <- function(levels) sample(rep_len(seq_len(min(levels, n)), n))
  some <- function(per) index(max(3, round(n / sample(per, 1))))
  d <- data.frame(
    x1 = rnorm(n), x2 = rexp(n), f = c("a", "b", "c")[index(3)], g = some(c(2, 5, 20)),
    h = index(sample(3:12, 1)),
    k = some(c(5, 20)), t = some(c(1, 4, 10)), u = runif(n), month = index(12), day = some(c(1.5, 4)),
    region = index(30), area = index(30), zone = index(30), year = index(4), east = runif(n), north = runif(n)
  )
  terms <- lapply(sample(random_terms, sample(0:3, 1, prob = c(1, 4, 3, 2))), function(term) term(d))
  eta <- rnorm(1) + rnorm(1, sd = 0.6) * d$x1
  for (term in terms) eta <- eta + sample(c(0, 0.2, 0.5, 1, 2), 1, prob = c(1, 2, 3, 3, 1)) * term[[2]]
  kind <- sample(names(random_families), 1)
  drawn <- random_families[[kind]](pmin(pmax(eta, -8), 8), n)
  d$y <- drawn[[2]]
  fixed <- sample(list(1, quote(x1), quote(x1 + x2 + f), quote(x1 * f)), 1)[[1]]
  right <- Reduce(function(left, term) call("+", left, term[[1]]), terms, fixed)
  graph <- as_graph(as.matrix(dist(expand.grid(1:6, 1:5))) == 1)
  list(
    formula = eval(call("~", quote(y), right), list2env(list(graph = graph))), data = d, family = drawn[[1]],
    kind = kind
  )
}

fit_random <- function(model, data = model$data, ...) {
  suppressMessages(lgm(model$formula, data, model$family, ...))
}
