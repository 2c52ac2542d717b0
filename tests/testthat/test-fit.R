d <- grouped_counts()
fit <- lgm(y ~ x + offset(log(e)) + (1 | g), d, poisson())

test_that("tidy() has the documented columns and names", {
  table <- tidy(fit, c("fixed", "ran_pars", "ran_vals"), conf.int = TRUE)
  expect_named(table, c(
    "effect", "term", "level", "estimate", "std.error", "conf.low", "median", "conf.high", "mode",
    "index", "group", "coefficient"
  ))
  expect_identical(table$term, c("(Intercept)", "x", "iid(g).sd", rep("iid(g)", 12)))
  expect_identical(table$level, c(NA, NA, NA, as.character(1:12)))
  expect_identical(nrow(tidy(lgm(y ~ x, d, poisson()), c("hyper", "random"))), 0L)
  expect_identical(nrow(tidy(lgm(y ~ 0 + (1 | g), d, poisson()), "fixed")), 0L)
})

test_that("an unknown noise sd has its conjugate posterior", {
  noise <- family_gaussian(sd = prior_gamma_precision(2, 1))
  table <- tidy(lgm(v ~ x, d[1:20, ], noise, prior = flat(), prior_intercept = flat()), "hyper", 0.9)
  precision <- qgamma(c(0.95, 0.5, 0.05), 2 + 9, 1 + deviance(lm(v ~ x, d[1:20, ])) / 2)
  expect_equal(c(table$conf.low, table$median, table$conf.high), precision^-0.5, tolerance = 3e-3)
})

test_that("marginals() integrate to one and to tidy()'s means", {
  densities <- marginals(fit, c("x", "iid(g).sd", "iid(g)"))
  table <- everything(fit)[-1, ]
  curves <- split(densities, paste(densities$term, densities$level))[paste(table$term, table$level)]
  moment <- function(curve, power) {
    height <- curve$density * curve$x^power
    sum(diff(curve$x) * (height[-1] + height[-length(height)]) / 2)
  }
  expect_lt(max(abs(vapply(curves, moment, 0, 0) - 1)), 2e-3)
  expect_lt(max(abs(vapply(curves, moment, 0, 1) - table$estimate) / table$std.error), 0.01)
  expect_setequal(marginals(fit)$term, c("(Intercept)", "x", "iid(g).sd"))
  expect_refused(marginals(fit, "w"), "`terms` must be among")
})

test_that("three effects report correlations, not partial correlations", {
  set.seed(3)
  d <- data.frame(g = rep(1:150, 8), a = rnorm(1200), b = rnorm(1200))
  effects <- matrix(rnorm(450), 150) %*% chol(0.3 * diag(3) + 0.7)
  d$y <- rowSums(effects[d$g, ] * cbind(1, d$a, d$b)) + rnorm(1200, sd = 0.1)
  table <- subset(tidy(lgm(y ~ a + b + (1 + a + b | g), d)), term == "iid(g).cor")
  seen <- cor(effects)[lower.tri(diag(3))]
  expect_lt(max(abs(table$estimate - seen)), 0.03)
  expect_lt(max(abs((table$conf.high - table$conf.low) / (2 * 1.96 * (1 - seen^2) / sqrt(150)) - 1)), 0.2)
})

test_that("fitted() is the posterior mean of the mean", {
  rate <- lgm(y ~ offset(log(e)), d, poisson(), prior_intercept = flat())
  expect_equal(fitted(rate), d$e * sum(d$y) / sum(d$e), tolerance = 1e-4)
})

test_that("accessors agree with tidy(), also through other packages' generics", {
  table <- tidy(fit, conf.level = 0.9)
  expect_identical(nlme::fixef(fit), c("(Intercept)" = table$estimate[1], x = table$estimate[2]))
  expect_identical(nlme::ranef(fit)[["iid(g)"]]$estimate, tidy(fit, "random")$estimate)
  limits <- c("5 %" = table$conf.low[3], "95 %" = table$conf.high[3])
  expect_identical(confint(fit, "iid(g).sd", 0.9)[1, ], limits)
  expect_identical(rownames(confint(fit)), c("(Intercept)", "x"))
  expect_identical(family(fit)$name, "poisson")
  expect_named(model.frame(fit), c("y", "x", "g", "(offset)"))
  other <- nlme::lme(v ~ x, d, ~ 1 | g)
  expect_identical(fixef(other), nlme::fixef(other))
})

test_that("prior_summary() lists given, default and fixed values", {
  priors <- rstantools::prior_summary(lgm(v ~ x + iid(g, sd = 2), d, prior = prior_normal(1, 3)))
  expect_identical(priors$term, c("(Intercept)", "x", "iid(g).sd", "gaussian.sd"))
  expect_identical(priors$default, c(TRUE, FALSE, FALSE, TRUE))
  expect_identical(priors$prior[2:3], c(format(prior_normal(1, 3)), "fixed at 2"))
})

test_that("print() and summary() show the model and its posterior", {
  expect_output(print(fit), "poisson \\(log link\\).*120 observed.*Fixed effects.*iid\\(g\\)\\.sd")
  expect_output(print(summary(fit, 0.9)), "5%.*50%.*95%.*iid\\(g\\) \\[12\\].*Log marginal likelihood")
})

test_that("update() equals a fit from scratch", {
  direct <- lgm(v ~ x + z + (1 | g), d, subset = f != "c", prior = prior_normal(0, 1))
  level <- "c"
  changed <- update(
    fit, v ~ . + z - offset(log(e)), family = gaussian(), subset = f != level, prior = prior_normal(0, 1)
  )
  expect_identical(tidy(changed), tidy(direct))
  expect_identical(tidy(update(changed)), tidy(direct))
})

test_that("a fit leaves the caller's environment behind, and works in a new process", {
  make <- function() {
    ballast <- numeric(1e6)
    ns <- splines::ns
    power <- 2
    bend <- function(u) u^power
    lgm(y ~ ns(x, 2) + bend(z) + (1 + x | g), d, poisson(), weights = rep(power, 120))
  }
  fit <- make()
  expect_lt(length(serialize(fit, NULL)), 2e6)
  path <- tempfile()
  on.exit(unlink(path))
  saveRDS(fit, path)
  code <- "path <- commandArgs(TRUE); fit <- readRDS(path)
    saveRDS(list(lapwing::tidy(fit), predict(fit), lapwing::tidy(update(fit))), path)"
  system2(file.path(R.home("bin"), "Rscript"), c("-e", shQuote(code), shQuote(path)))
  expect_identical(readRDS(path), list(tidy(fit), predict(fit), tidy(fit)))
})

test_that("a fit that version 0.1.0 saved gives what it gave then", {
  saved <- readRDS(test_path("saved", "0.1.0.rds"))
  expect_equal(everything(saved$fit), saved$tidy)
  expect_equal(predict(saved$fit), saved$fitted)
  expect_same_posterior(predict(saved$fit, saved$new), saved$predicted, 0.005)
  expect_equal(glance(saved$fit), saved$elpd, tolerance = 1e-4)
  expect_same_posterior(everything(update(saved$fit)), saved$tidy, 0.03)
})

test_that("the stored model gives the engine the same task again", {
  fit <- local({
    rate <- 2
    exponential <- function(s) dexp(s, rate, log = TRUE)
    lgm(y ~ x + iid(g, sd = prior_custom(function(s) exponential(s))), d, poisson())
  })
  again <- engine("fit", list(model = engine_model(fit$model), control = unclass(fit$control)))
  expect_identical(again$marginals, fit$posterior$marginals)
  fit$format_version <- 2L
  expect_refused(tidy(fit), "another format")
})

test_that("update() starts from the old hyperparameters and reaches the same posterior", {
  fit <- lgm(weight ~ Time + (Time | Chick), ChickWeight)
  warm <- update(fit, . ~ . + Diet)
  cold <- lgm(weight ~ Time + (Time | Chick) + Diet, ChickWeight)
  expect_lt(warm$factorisations, cold$factorisations)
  expect_lt(max(abs(tidy(warm)$estimate - tidy(cold)$estimate) / tidy(cold)$std.error), 0.02)
})
