d <- grouped_counts()
d$t <- rep_len(1:30, 120)
d$id <- 1:120

test_that("a data.table, a grouped frame and any type of index give the same fit", {
  expected <- tidy(lgm(v ~ x + ar1(t), d))
  day <- as.Date("2020-01-06")
  indices <- list(
    as.double(d$t), as.character(d$t + 1990), factor(d$t + 1990, 2030:1980), day + 7 * d$t,
    as.POSIXlt(day + d$t), as.difftime(d$t, units = "hours"), seq(day, by = "month", length.out = 30)[d$t]
  )
  for (index in indices) {
    expect_equal(tidy(lgm(v ~ x + ar1(t), replace(as.list(d), "t", list(index)))), expected)
  }
  grouped <- structure(tibble::as_tibble(d), class = c("grouped_df", "tbl_df", "tbl", "data.frame"))
  for (data in list(data.table::as.data.table(d), grouped)) {
    expect_identical(tidy(lgm(v ~ x + ar1(t), data)), expected)
  }
})

test_that("attached namesakes of terms, and columns named as arguments, change nothing", {
  graph <- as_graph(as.matrix(dist(1:12)) == 1)
  sd <- 0.7
  expected <- tidy(lgm(v ~ ar(t, order = 2) + besag(g, graph = graph, sd = sd), d))$estimate
  withr::local_environment(list2env(list(ar = stop, besag = stop)), warn.conflicts = FALSE)
  odd <- setNames(d[c("v", "t", "g")], c("\u6e29\u5ea6", "sd", "graph"))
  formula <- bquote(.(as.name(names(odd)[1])) ~ ar(sd, order = 2) + besag(graph, graph = graph, sd = sd))
  expect_identical(tidy(lgm(eval(formula), odd))$estimate, expected)
  expect_refused(lgm(v ~ iid(g, sd = z), d), "`iid(g)` reads only its indices and `by` from the data")
})

test_that("an ar1's times correlate by their distance, whatever was seen between them", {
  seen <- list(t = c(5, 6, 10), y = c(0.3, -1, 2))
  fit <- lgm(y ~ 0 + ar1(t, sd = 1, rho = 0.8), seen, family_gaussian(sd = 0.5))
  exact <- gaussian_posterior(seen$y, diag(3), 0.8^as.matrix(dist(seen$t)), 0.5)
  expect_moments(predict(fit), exact$mean, exact$sd)
})

test_that("a missing se, exposure or stratum leaves its row out, unless the row is only predicted", {
  gaps <- within(d, {
    e[3:4] <- f[3:4] <- NA
    y[4] <- z[4] <- NA
  })
  calls <- alist(
    se = lgm(y ~ x, data, family_gaussian(se = e)), exposure = lgm(y ~ x, data, family_poisson(exposure = e)),
    strata = lgm(z ~ x, data, family_cox(strata = f))
  )
  for (name in names(calls)) {
    expect_message(fit <- eval(calls[[name]], list(data = gaps)), paste0("1 of 120 rows.*`", name, "`: 3\\."))
    expect_identical(which(is.na(predict(fit)$estimate)), 3L)
    expect_same_posterior(tidy(fit), tidy(eval(calls[[name]], list(data = d[-(3:4), ]))))
  }
})

test_that("improper posteriors and impossible settings are refused by name", {
  continuous <- c("gaussian", "student", "gamma", "beta", "lognormal", "weibull", "loglogistic", "tweedie")
  for (family in continuous) {
    expect_refused(lgm(w ~ x, cbind(d, w = 0.3), family), "`w` is 0.3 in every row")
  }
  expect_refused(lgm(I(2 * x) ~ x, d), "`gaussian.sd`")
  expect_refused(lgm(I(0 * y) ~ 0 + rw1(t), d, poisson(), control = at_mode()), "`rw1(t)` is improper")
  expect_refused(lgm(t > 15 ~ (1 | g) + rw2(t), d, binomial(), control = at_mode()), "`rw2(t)` is improper")
  expect_refused(lgm(v ~ rw1(t) + iid(g, sd = 1e-200), d), "`iid(g)`")
  expect_refused(lgm(v ~ rw1(g), d[d$g == 1, ]), "`rw1(g)` needs an index with at least 2")
})

test_that("degenerate data with a proper posterior get it", {
  # One intercept with its default prior N(m, 10^2), by quadrature.
  expect_intercept <- function(y) {
    grid <- seq(-70, 10, 0.01)
    prior <- dnorm(grid, log(max(sum(y), 0.5) / length(y)), 10)
    mass <- proportions(prior * exp(sum(y) * grid - length(y) * exp(grid)))
    mean <- sum(mass * grid)
    exact <- data.frame(estimate = mean, std.error = sqrt(sum(mass * (grid - mean)^2)))
    expect_same_posterior(tidy(lgm(y ~ 1, family = poisson())), exact, 0.05)
  }
  for (y in list(numeric(50), 4, rep(3, 20))) expect_intercept(y)
  constant <- lgm(w ~ 1, cbind(d, w = 3), family_gaussian(sd = 2), prior_intercept = flat())
  expect_moments(tidy(constant), 3, 2 / sqrt(120))
  separated <- tidy(lgm(I(t > 15) ~ t + rw2(t), d, binomial(), control = at_mode()), "fixed")
  expect_lt(separated$std.error[2], 2)
})

test_that("terms that the data cannot tell apart leave the predictor right", {
  plain <- tidy(lgm(v ~ x, d), "fixed")
  expect_same_posterior(suppressWarnings(tidy(lgm(v ~ x + (1 | id), d), "fixed")), plain, 0.03)
  one_level <- suppressWarnings(lgm(v ~ x + (1 | one), cbind(d, one = "a")))
  expect_same_posterior(predict(one_level), predict(lgm(v ~ x, d)), 0.01)
  smooth <- predict(lgm(v ~ rw2(x, sd = 0.5), d))
  expect_same_posterior(predict(lgm(v ~ x + rw2(x, sd = 0.5), d)), smooth, 0.02)
  twice <- suppressWarnings(lgm(v ~ rw2(x, sd = 0.3) + rw2(x, sd = 0.4, name = "again"), d))
  expect_same_posterior(predict(twice), smooth, 0.02)
})

test_that("extreme but proper models fit", {
  set.seed(3)
  d$huge <- round(1e9 * exp(d$v / 10))
  expect_same_posterior(
    tidy(lgm(huge ~ x + iid(id, sd = prior_pc_sd(1)), d, poisson())),
    tidy(lgm(log(huge) ~ x, d, family_gaussian(prior_pc_sd(1)))), 0.03
  )
  d$noise <- rnorm(120)
  d$noise <- d$noise - ave(d$noise, d$g)
  expect_lt(tidy(lgm(noise ~ (1 | g), d))$conf.high[2], 0.25)
  d$tied <- rnorm(12)[d$g] * (1 + d$x) + rnorm(120, sd = 0.05)
  expect_gt(tidy(suppressWarnings(lgm(tied ~ x + (1 + x | g), d)), "hyper")$conf.low[3], 0.98)
})

test_that("twenty hyperparameters have the posteriors that they have alone", {
  set.seed(4)
  parts <- lapply(setNames(nm = letters[1:10]), function(name) {
    observe(y ~ (1 | g), list(g = gl(15, 4), y = rnorm(15)[gl(15, 4)] + rnorm(60)))
  })
  alone <- do.call(rbind, lapply(parts, function(part) tidy(lgm(part$formula, part$data), "hyper")))
  expect_same_posterior(tidy(lgm(parts), "hyper"), alone[order(alone$term == "gaussian.sd"), ], 0.1)
})

test_that("a Weibull fit follows the unit of time", {
  set.seed(5)
  d$time <- rweibull(120, 3, exp(-d$x))
  in_unit <- function(unit) tidy(lgm(I(time * unit) ~ x, d, family_weibull()))[-1, ]
  for (unit in c(1e-6, 1e6)) expect_same_posterior(in_unit(unit), in_unit(1), 0.06)
})

test_that("ordinal thresholds are MASS::polr()'s", {
  many <- grouped_counts(1500)
  many$grade <- cut(many$v, c(-Inf, 0, 0.5, 1.5, Inf), letters[1:4], ordered_result = TRUE)
  peer <- coef(summary(MASS::polr(grade ~ I(x + 3), many, Hess = TRUE)))[-1, ]
  thresholds <- tidy(lgm(grade ~ I(x + 3), many, family_ordinal()), "thresholds")
  expect_identical(thresholds$term, rownames(peer))
  expect_same_posterior(thresholds, data.frame(estimate = peer[, 1], std.error = peer[, 2]), 0.1)
  expect_refused(tidy(lgm(v ~ x, d), "thresholds"), "family_ordinal()")
})

test_that("the sparse model matrix is model.matrix()", {
  d$many <- factor(rep_len(1:55, 120))
  d$summed <- C(d$many, sum)
  d$grade <- ordered(d$f)
  formulas <- c(
    v ~ x * many, v ~ 0 + x + many + f, v ~ 0 + x:many + z:f, v ~ f / many, v ~ summed + grade * I(x > 0),
    v ~ poly(x, 2):many + f, v ~ 0 + many:f, v ~ x + f:many - 1
  )
  for (formula in formulas) {
    model <- suppressMessages(build_model(list(observe(formula, d)), lgm_control()))
    response <- model$responses[[1]]
    x <- sparse_fixed_matrix(response$fixed, response$parts[[1]]$values, 120)
    expect_equal(sparse_to_dense(x), unname(model.matrix(formula, d)[, ]), label = deparse(formula))
  }
})

test_that("a factor with many levels needs no dense matrix, and supplies what a walk would", {
  set.seed(6)
  long <- data.frame(f = gl(200, 100), t = rep(1:200, each = 100), y = rnorm(2e4))
  fit <- lgm(y ~ 0 + f, long, family_gaussian(sd = 1), prior = flat(), control = lgm_control(max_bytes = 4e6))
  expect_moments(predict(fit, long[c(1, 2e4), ]), ave(long$y, long$f)[c(1, 2e4)], c(0.1, 0.1))
  with_walk <- update(fit, . ~ . + rw2(t, sd = 1), control = lgm_control())
  expect_identical(with_walk$model$blocks[[1]]$pins$dim[1], 1L)
  expect_same_posterior(predict(with_walk), predict(fit))
})
