d <- grouped_counts()
evidence <- function(fit) summary(fit)$log_marginal_likelihood
unit <- prior_normal(0, 1)
normal <- function(formula, data, sd) {
  observe(formula, data, family_gaussian(sd = sd), prior = unit, prior_intercept = unit)
}

test_that("responses that share nothing reproduce their separate fits", {
  counts <- lgm(y ~ x + (1 | g), d, poisson())
  sizes <- lgm(v ~ z + f, d[1:70, ])
  joint <- lgm(list(a = observe(y ~ x + (1 | g), d, poisson()), b = observe(v ~ z + f, d[1:70, ])))
  apart <- rbind(
    within(everything(counts), term <- paste0("a.", term)),
    within(everything(sizes), term <- paste0("b.", term))
  )
  together <- everything(joint)
  expect_same_posterior(together[order(together$term), ], apart[order(apart$term), ], 0.03)
  expect_identical(sort(together$term), sort(apart$term))
  expect_same_posterior(predict(joint, response = "b"), predict(sizes), 0.03)
  expect_lt(abs(evidence(joint) - evidence(counts) - evidence(sizes)), 0.05)
  expect_identical(c(nobs(joint), nobs(joint, response = "b")), c(190L, 70L))
  expect_named(fitted(joint), c("a", "b"))
})

test_that("a Gaussian model that shares a term, a coefficient and a predictor matches dense algebra", {
  a <- d[d$g <= 8, ]
  b <- within(d[d$g >= 5, ], h <- rev(g))
  c <- d[1:30, ]
  fit <- lgm(list(
    a = normal(v ~ x + iid(g, sd = 0.7, name = "u"), a, 0.5),
    b = normal(
      z ~ shared("u", scale = 0.5) + shared("u", h, scale = -1) + shared("a.x", e, scale = 2), b, 0.3
    ),
    c = normal(e ~ z + shared("a", x = v, scale = -0.4), c, 0.8)
  ))
  u <- function(g) indicators(g, 1:12)
  design <- rbind(
    cbind(1, a$x, 0, 0, 0, u(a$g)), cbind(0, 2 * b$e, 1, 0, 0, 0.5 * u(b$g) - u(b$h)),
    cbind(-0.4, -0.4 * c$v, 0, 1, c$z, -0.4 * u(c$g))
  )
  noise <- rep(c(0.5, 0.3, 0.8), c(80, 80, 30))
  exact <- gaussian_posterior(c(a$v, b$z, c$e), design, diag(rep(c(1, 0.49), c(5, 12))), noise)
  expect_moments(everything(fit), exact$mean, exact$sd)
  expect_equal(evidence(fit), exact$log_evidence, tolerance = 1e-7)
  rows <- design[161:190, ]
  variances <- rowSums(rows %*% exact$covariance * rows)
  expect_moments(predict(fit, response = "c"), rows %*% exact$mean, sqrt(variances))
})

test_that("the scale of a shared predictor matches quadrature", {
  d <- within(d[1:48, ], w <- 0.7 * v + z)
  fit <- lgm(list(
    a = normal(v ~ x + iid(g, sd = 0.7), d, 0.5),
    b = normal(w ~ shared("a", scale = prior_normal(1, 1)), d, 0.4)
  ))
  own <- cbind(1, d$x, 0, indicators(d$g))
  scales <- seq(0, 1.6, 0.02)
  exact <- lapply(scales, function(scale) {
    design <- rbind(own, replace(scale * own, cbind(1:48, 3), 1))
    gaussian_posterior(c(d$v, d$w), design, diag(rep(c(1, 0.49), c(3, 12))), rep(c(0.5, 0.4), each = 48))
  })
  mass <- exp(vapply(exact, `[[`, 0, "log_evidence")) * dnorm(scales, 1) * 0.02
  moments <- function(mean, sd) {
    first <- drop(mean %*% mass) / sum(mass)
    data.frame(estimate = first, std.error = sqrt(drop((mean^2 + sd^2) %*% mass) / sum(mass) - first^2))
  }
  expect_identical(tidy(fit, "hyper")$term, "b.a.scale")
  expect_same_posterior(tidy(fit, "hyper"), moments(t(scales), 0), 0.02)
  latent <- moments(sapply(exact, `[[`, "mean"), sapply(exact, `[[`, "sd"))
  expect_same_posterior(tidy(fit, c("fixed", "random")), latent, 0.02)
  expect_lt(abs(evidence(fit) - log(sum(mass))), 0.02)
})

test_that("a term is shared within one formula, and averaged over matrix indices", {
  d$near <- cbind(d$g, d$g %% 12 + 1, 3)
  fit <- lgm(v ~ 0 + iid(g, sd = 1, name = "u") + shared("u", near, scale = -2), d, family_gaussian(sd = 0.5))
  average <- Reduce(`+`, lapply(1:3, function(k) indicators(d$near[, k], 1:12))) / 3
  exact <- gaussian_posterior(d$v, indicators(d$g) - 2 * average, diag(12), 0.5)
  expect_moments(tidy(fit, "random"), exact$mean, exact$sd)
})

test_that("sharing a slope leaves its default prior alone", {
  marker <- observe(v ~ iid(g, effects = ~ 1 + x, name = "u"), d)
  slope <- observe(z ~ shared("u", x = 1000, effect = "x", scale = 0.001), d)
  priors <- function(...) subset(prior_summary(lgm(list(...))), term == "u.sd")$prior
  expect_identical(priors(b = slope, a = marker), priors(a = marker))
})

test_that("mistakes in joint models are explained", {
  first <- observe(v ~ x + iid(g, name = "u"), d)
  with_second <- function(formula, ...) lgm(list(a = first, b = observe(formula, d)), ...)
  expect_refused(lgm(list(first, first)), "a different name for each")
  expect_refused(with_second(z ~ x, data = d), "`data` must be given in each `observe()`")
  expect_refused(with_second(z ~ shared("w", g)), "no term, response or coefficient called \"w\"")
  expect_refused(with_second(z ~ shared(u, g)), "a name in quotes")
  expect_refused(with_second(z ~ shared("a.e", e)), "no coefficient `a.e`")
  expect_refused(with_second(z ~ shared("u", g, x)), "more indices")
  expect_refused(with_second(z ~ shared("u", scael = 2)), "can only replace")
  expect_refused(with_second(z ~ shared("u", scale = "a")), "`scale`")
  expect_refused(with_second(z ~ shared("b")), "shared with itself")
  expect_refused(with_second(z ~ iid(g, name = "u")), "Two terms have the label `u`")
  expect_refused(predict(with_second(z ~ shared("u"))), "`response` must be one of \"a\", \"b\"")
})
