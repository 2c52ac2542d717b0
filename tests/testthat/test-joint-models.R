surface <- function(x, y) sin(4 * x) + cos(3 * y)
cells <- expand.grid(x = (1:15 - 0.5) / 15, y = (1:15 - 0.5) / 15)
mesh <- mesh_2d(cells, max_edge = 0.15)

test_that("a two-part model recovers the scale of its shared field", {
  set.seed(1)
  hauls <- data.frame(x = runif(600), y = runif(600), depth = rnorm(600))
  field <- surface(hauls$x, hauls$y)
  hauls$seen <- rbinom(600, 1, plogis(1.5 * field - 0.7 * hauls$depth))
  hauls$kg <- rgamma(600, 4, 4 / exp(field + 0.5 * hauls$depth))
  fit <- lgm(list(
    biomass = observe(
      kg ~ depth + matern(x, y, mesh = mesh, name = "field"), hauls[hauls$seen == 1, ], family_gamma()
    ),
    presence = observe(seen ~ depth + shared("field", x, y, scale = prior_normal(1, 1)), hauls, binomial())
  ))
  expect_recovered(
    fit, c(biomass.depth = 0.5, presence.depth = -0.7, biomass.gamma.shape = 4, presence.field.scale = 1.5)
  )
  expect_gt(cor(predict(fit, response = "presence")$estimate, 1.5 * field - 0.7 * hauls$depth), 0.98)
})

test_that("preferential sampling is detected", {
  set.seed(2)
  cells$count <- rpois(225, exp(-1.2 * surface(cells$x, cells$y)))
  marks <- cells[rep(1:225, cells$count), ]
  marks$value <- surface(marks$x, marks$y) + rnorm(nrow(marks), sd = 0.3)
  fit <- lgm(list(
    mark = observe(value ~ matern(x, y, mesh = mesh, name = "field"), marks),
    pattern = observe(count ~ shared("field", scale = prior_normal(0, 2)), cells, poisson())
  ))
  expect_recovered(fit, c(pattern.field.scale = -1.2, mark.gaussian.sd = 0.3))
})

test_that("an area's predictor is the average of its points'", {
  set.seed(3)
  cells$value <- replace(surface(cells$x, cells$y) + rnorm(225, sd = 0.2), sample(225, 180), NA)
  strips <- list(x = matrix(cells$x, 15), y = matrix(cells$y, 15))
  strips$value <- rowMeans(surface(strips$x, strips$y)) + rnorm(15, sd = 0.02)
  precise <- family_gaussian(0.02)
  fit <- lgm(list(
    point = observe(value ~ matern(x, y, mesh = mesh, name = "field"), cells),
    area = observe(value ~ 0 + shared("point.(Intercept)") + shared("field", x, y), strips, precise)
  ))
  area <- predict(fit, response = "area")
  points <- matrix(predict(fit, response = "point")$estimate, 15)
  expect_equal(area$estimate, rowMeans(points), tolerance = 1e-4)
  expect_lt(max(area$std.error), 0.02)
  expect_lt(max(abs(area$estimate - rowMeans(surface(strips$x, strips$y))) / area$std.error), 3.5)
})

test_that("a covariate with error, or with missing values, keeps its slope", {
  set.seed(4)
  people <- data.frame(id = 1:400, age = rnorm(400))
  truth <- 0.5 * people$age + rnorm(400)
  people$y <- rpois(400, exp(0.5 + 0.6 * truth))
  outcome <- observe(y ~ shared("x", scale = prior_normal(0, 2)), people, poisson())
  readings <- cbind(rbind(people, people), x = truth + rnorm(800))
  fit <- lgm(list(x = observe(x ~ age + iid(id), readings), y = outcome))
  expect_recovered(fit, c(y.x.scale = 0.6, x.age = 0.5, x.gaussian.sd = 1, "x.iid(id).sd" = 1))
  expect_lt(coef(glm(y ~ x, poisson(), readings))[[2]], confint(fit, "y.x.scale")[1])

  people$x <- replace(round(truth, 1), 1:150, NA)
  fit <- lgm(list(x = observe(x ~ age + iid(id), people, family_gaussian(sd = 0.03)), y = outcome))
  expect_recovered(fit, c(y.x.scale = 0.6, x.age = 0.5, "x.iid(id).sd" = 1))
  imputed <- predict(fit, response = "x")[1:150, ]
  expect_equal(sd((imputed$estimate - truth[1:150]) / imputed$std.error), 1, tolerance = 0.15)
})

test_that("a marker's current value enters the hazard", {
  set.seed(5)
  level <- rnorm(250)
  slope <- rnorm(250, 0.2, 0.2)
  years <- expand.grid(start = 0:7, id = 1:250)
  current <- function(id, t) level[id] + slope[id] * t
  wait <- rexp(2000, exp(-2.5 + 0.8 * current(years$id, years$start + 0.5)))
  years <- transform(years, stop = start + pmin(wait, 1), dead = wait < 1)
  years <- years[ave(years$dead, years$id, FUN = function(dead) cumsum(dead) - dead == 0), ]
  years$marker <- current(years$id, years$start) + rnorm(nrow(years), sd = 0.3)
  fit <- lgm(list(
    marker = observe(marker ~ start + (1 + start | id), years),
    death = observe(
      survival::Surv(start, stop, dead) ~ shared("marker", start = start + 0.5, scale = prior_normal(0, 2)),
      years, family_cox(breaks = 0:8)
    )
  ))
  expect_recovered(fit, c(death.marker.scale = 0.8, marker.start = 0.2, "death.(Intercept)" = -2.5))
})

test_that("competing risks with a common coefficient match a stacked Poisson regression", {
  patients <- survival::pbc
  risk <- function(f) observe(f, patients, family_weibull(1), prior = flat(), prior_intercept = flat())
  fit <- lgm(control = at_mode(), list(
    death = risk(survival::Surv(time, status == 2) ~ age + log(bili)),
    transplant = risk(survival::Surv(time, status == 1) ~ age + shared("death.log(bili)"))
  ))
  stacked <- rbind(cbind(patients, cause = 2), cbind(patients, cause = 1))
  formula <- status == cause ~ 0 + factor(cause) / age + log(bili) + offset(log(time))
  reference <- glm(formula, poisson(), stacked)
  reference <- coef(summary(reference))[c(2, 5, 3, 1, 4), ]
  expect_moments(tidy(fit, "fixed"), reference[, 1], reference[, 2], 1e-3)
})

test_that("a Cox model's predictor has the intercept but not the baseline", {
  fit <- lgm(survival::Surv(time, status) ~ age + sex, survival::lung, family_cox())
  x <- model.matrix(~ age + sex, survival::lung)
  expect_equal(predict(fit)$estimate, c(x %*% coef(fit)), tolerance = 1e-4)
})

test_that("multinomial counts match nnet::multinom()", {
  set.seed(6)
  votes <- data.frame(town = 1:40, size = rnorm(40))
  votes$n <- t(sapply(votes$size, function(s) rmultinom(1, 50, exp(c(0, 0.3 + s, -s / 2)))))
  fit <- lgm(list(
    red = observe(n[, 1] ~ 0 + iid(town, sd = 100, name = "total"), votes, poisson()),
    green = observe(n[, 2] ~ size + shared("total"), votes, poisson()),
    blue = observe(n[, 3] ~ size + shared("total"), votes, poisson())
  ))
  reference <- nnet::multinom(n ~ size, votes, trace = FALSE, Hess = TRUE)
  reference <- data.frame(estimate = c(t(coef(reference))), std.error = sqrt(diag(vcov(reference))))
  expect_same_posterior(tidy(fit), reference, 0.1)
})
