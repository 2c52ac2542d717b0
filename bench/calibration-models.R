# Small models with proper priors. Each function draws every unknown from its prior in plain R, then data,
# and returns the call that fits them with the `truth`: values named by tidy()'s term and level.

coefficient <- prior_normal(0, 1)
sd_prior <- prior_gamma(2, 3)
draw_sd <- function(n = 1) rgamma(n, 2, 3)
draw_correlation <- function(a, b) 2 * rbeta(1, a, b) - 1

# `build(eta)` makes the response from the predictor: an intercept, a slope and the `latent` part.
simulated <- function(formula, family, latent, build, truth, indices = list()) {
  beta <- rnorm(2)
  data <- list2DF(c(list(x = rnorm(length(latent))), indices))
  eta <- beta[1] + beta[2] * data$x + latent
  data$y <- build(eta)
  list(
    fit = function() lgm(formula, data, family, prior = coefficient, prior_intercept = coefficient),
    truth = c(`(Intercept)` = beta[1], x = beta[2], truth), first_predictor = eta[1]
  )
}

clustered <- function(family, build, truth = NULL, groups = 10, each = 4, sd = draw_sd(), prior = sd_prior) {
  u <- rnorm(groups, 0, sd)
  g <- rep(seq_len(groups), each)
  truth <- c(truth, `iid(g).sd` = sd, `iid(g) 1` = u[1])
  simulated(y ~ x + iid(g, sd = prior), family, u[g], build, truth, list(g = g))
}

# A draw from an intrinsic prior that sums to zero, scaled so that its variances have a geometric mean of 1.
intrinsic_sampler <- function(structure) {
  parts <- eigen(structure, symmetric = TRUE)
  proper <- seq_len(nrow(structure) - 1)
  root <- parts$vectors[, proper] %*% diag(parts$values[proper]^-0.5)
  function() drop(root %*% rnorm(ncol(root))) / exp(mean(log(rowSums(root^2))) / 2)
}
line <- crossprod(diff(diag(5)))
lattice <- kronecker(line, diag(5)) + kronecker(diag(5), line)
lattice_graph <- as_graph(1 * (lattice < 0))
draw_besag <- intrinsic_sampler(lattice)
draw_cycle <- intrinsic_sampler(crossprod(diff(diag(24)[c(1:24, 1:2), ], differences = 2)))

binary <- function(eta) rbinom(length(eta), 1, plogis(eta))
counts <- function(eta) rpois(length(eta), exp(eta))

models <- list(
  `Gaussian, random intercepts` = function() {
    sd <- draw_sd()
    clustered(family_gaussian(sd = sd_prior), function(eta) rnorm(40, eta, sd), c(gaussian.sd = sd))
  },
  `Gaussian, correlated slopes` = function() {
    sd <- draw_sd(3)
    cor <- draw_correlation(2, 2)
    z <- matrix(rnorm(24), 12)
    u <- cbind(sd[1] * z[, 1], sd[2] * (cor * z[, 1] + sqrt(1 - cor^2) * z[, 2]))
    g <- rep(1:12, each = 5)
    t <- rep(-2:2 / 2, 12)
    truth <- c(
      `iid(g).sd (Intercept)` = sd[1], `iid(g).sd t` = sd[2], `iid(g).cor (Intercept),t` = cor,
      gaussian.sd = sd[3], `iid(g) 1,t` = u[1, 2]
    )
    simulated(
      y ~ x + iid(g, effects = ~ 1 + t, sd = sd_prior, cor = prior_lkj(2)), family_gaussian(sd = sd_prior),
      u[g, 1] + u[g, 2] * t, function(eta) rnorm(60, eta, sd[3]), truth, list(g = g, t = t)
    )
  },
  `Logistic, 15 rows` = function() simulated(y ~ x, binomial(), numeric(15), binary, NULL),
  `Binary, clusters of 3` = function() {
    clustered(binomial(), binary, groups = 25, each = 3, sd = rgamma(1, 2, 1), prior = prior_gamma(2, 1))
  },
  `Binomial, cyclic rw2` = function() {
    sd <- draw_sd()
    u <- sd * draw_cycle()
    build <- function(eta) outer(rbinom(24, 3, plogis(eta)), c(1, -1)) + rep(c(0, 3), each = 24)
    truth <- c(`rw2(t).sd` = sd, `rw2(t) 1` = u[1])
    formula <- y ~ x + rw2(t, cyclic = TRUE, nodes = 1:24, sd = sd_prior)
    simulated(formula, binomial(), u, build, truth, list(t = 1:24))
  },
  `Poisson, ar1` = function() {
    sd <- draw_sd()
    rho <- draw_correlation(5, 2)
    u <- sd * drop(crossprod(chol(toeplitz(rho^(0:29))), rnorm(30)))
    truth <- c(`ar1(t).sd` = sd, `ar1(t).rho` = rho, `ar1(t) 15` = u[15])
    formula <- y ~ x + ar1(t, sd = sd_prior, rho = prior_beta(5, 2))
    simulated(formula, poisson(), u, counts, truth, list(t = 1:30))
  },
  `Poisson, bym2` = function() {
    sd <- rexp(1, -log(0.01) / 2)
    phi <- runif(1)
    u <- sd * (sqrt(1 - phi) * rnorm(25) + sqrt(phi) * draw_besag())
    simulated(
      y ~ x + bym2(r, graph = lattice_graph, sd = prior_pc_sd(2, 0.01), phi = prior_beta(1, 1)), poisson(),
      u, counts, c(`bym2(r).sd` = sd, `bym2(r).phi` = phi, `bym2(r) 1` = u[1]), list(r = 1:25)
    )
  },
  `Negative binomial, random intercepts` = function() {
    size <- rgamma(1, 3, 1)
    build <- function(eta) rnbinom(40, size, mu = exp(eta))
    clustered(family_negbinomial(size = prior_gamma(3, 1)), build, c(negbinomial.size = size))
  },
  `Censored Weibull, frailties` = function() {
    shape <- rlnorm(1, 0, 0.3)
    build <- function(eta) {
      time <- rexp(40, exp(eta))^(1 / shape)
      survival::Surv(pmin(time, 2), time < 2)
    }
    clustered(family_weibull(shape = prior_lognormal(0, 0.3)), build, c(weibull.shape = shape))
  },
  `Zero-inflated Poisson` = function() {
    p <- rbeta(1, 2, 5)
    family <- family_poisson(zero_inflation = prior_beta(2, 5))
    build <- function(eta) counts(eta) * rbinom(40, 1, 1 - p)
    simulated(y ~ x, family, numeric(40), build, c(poisson.zero_inflation = p))
  },
  `Student t, 20 rows` = function() {
    sd <- draw_sd()
    build <- function(eta) eta + sd * sqrt(2 / 4) * rt(20, 4)
    simulated(y ~ x, family_student(df = 4, sd = sd_prior), numeric(20), build, c(student.sd = sd))
  }
)
