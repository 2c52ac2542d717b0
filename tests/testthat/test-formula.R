d <- grouped_counts()
base <- lgm(y ~ x + offset(log(e)) + (1 | g), d, poisson())

test_that("row order changes nothing", {
  order <- sample(nrow(d))
  fit <- update(base, data = d[order, ])
  expect_same_posterior(everything(fit), everything(base), 1e-4)
  expect_same_posterior(predict(fit), predict(base)[order, ], 1e-4)
})

test_that("data may be a tibble, an sf object, a list or the environment", {
  sources <- list(
    tibble::as_tibble(d), as.list(d), sf::st_as_sf(cbind(d, a = 1, b = 2), coords = c("a", "b"))
  )
  for (data in sources) expect_identical(everything(update(base, data = data)), everything(base))
  fit <- with(d, lgm(y ~ x + offset(log(e)) + (1 | g), family = poisson()))
  expect_identical(everything(fit), everything(base))
})

test_that("a dot stands for the columns that nothing else uses", {
  places <- sf::st_as_sf(d[c("y", "x", "e", "g", "z", "v")], coords = c("z", "v"))
  expect_identical(tidy(lgm(y ~ . + offset(log(e)) + (1 | g), places, poisson())), tidy(base))
  fit <- lgm(v ~ . - z, d[c("v", "x", "z", "e")])
  expect_named(coef(fit), c("(Intercept)", "x", "e"))
  expect_named(coef(update(fit, . ~ . - e)), c("(Intercept)", "x"))
})

test_that("odd names are only names", {
  odd <- setNames(d[c("y", "x", "e", "g")], c("100%s {y}", "gr\u00f6\u00dfe x", "sd", "graph"))
  formula <- bquote(`100%s {y}` ~ .(as.name(names(odd)[2])) + offset(log(sd)) + (1 | graph))
  iid <- function(...) stop("not this one")
  fit <- lgm(eval(formula), odd, poisson())
  expect_identical(tidy(fit)$estimate, tidy(base)$estimate)
  expect_output(print(fit), "100%s {y}", fixed = TRUE)
})

test_that("incomplete rows are left out with one message, and results line up", {
  d$w <- 1
  gaps <- d
  gaps$x[3] <- gaps$g[10] <- gaps$e[11] <- gaps$w[50] <- NA
  messages <- capture_messages(fit <- update(base, data = gaps, weights = w))
  expect_identical(messages, paste0(
    "Left out 4 of 120 rows with a missing value in `x`, `g`, `offset(log(e))`, `weights`: 3, 10, 11, 50.\n"
  ))
  out <- c(3L, 10L, 11L, 50L)
  expect_identical(which(is.na(predict(fit)$estimate)), out)
  expect_identical(which(is.na(fitted(fit))), out)
  expect_same_posterior(predict(fit)[-out, ], predict(update(base, data = d[-out, ])))
  expect_identical(row.names(model.frame(fit)), as.character(seq_len(120)[-out]))
})

test_that("poly() takes missing values as any covariate does", {
  expect_message(fit <- lgm(v ~ poly(x, 2), within(d, x[2] <- NA)), class = "lapwing_message_missing")
  expect_same_posterior(tidy(fit), tidy(lgm(v ~ poly(x, 2), d[-2, ])))
})

test_that("missing responses and zero weights are predicted and add nothing", {
  without <- update(base, data = d[-(1:5), ])
  weighted <- update(base, weights = rep(0:1, c(5, 115)))
  d$y[1:5] <- NA
  expect_silent(fit <- update(base, data = d))
  expect_same_posterior(everything(fit), everything(without))
  expect_same_posterior(predict(weighted), predict(fit))
  expect_identical(c(nobs(fit), nobs(weighted)), c(115L, 115L))
  effects <- ranef(fit)[[1]]$estimate
  expect_equal(
    predict(fit, offset = FALSE)$estimate[1:5], coef(fit)[[1]] + coef(fit)[[2]] * d$x[1:5] + effects[1:5],
    tolerance = 1e-3
  )
})

test_that("bad values are errors that name the user's rows", {
  expect_refused(update(base, data = within(d, x[7] <- Inf)), "`x` is infinite in rows 7")
  expect_refused(update(base, data = within(d, e[8:9] <- 0)), "`offset(log(e))` is infinite in rows 8, 9")
  expect_refused(update(base, weights = replace(z, 4, -1)), "`weights` are negative in rows 4")
  expect_refused(update(base, data = within(d, y[77] <- -1), subset = g > 2), "77")
  expect_refused(update(base, data = within(d, y <- NA_real_)), "observed")
  expect_refused(update(base, data = d[0, ]), "no rows")
  expect_refused(update(base, subset = c(TRUE, FALSE)), "`subset` must be")
  expect_refused(lgm(y ~ absent, d), "`absent` is neither in the data")
  expect_refused(lgm(y ~ x, d, weights = absent), "`absent` is neither in the data")
  expect_refused(lgm(y ~ I(x * 1e200), d), "Change its unit")
  expect_refused(lgm(y ~ I(x / 1e200), d), "Change its unit")
  expect_refused(lgm(y ~ t, d), "`t` must be a column of the data")
  expect_refused(lgm(y ~ I(1:7), d), "has 7 values, but the data have 120 rows")
})

test_that("other packages' notation is answered with lapwing's", {
  expect_refused(lgm(y ~ f(x, model = "rw2"), d), "`rw2(x)`")
  expect_refused(lgm(y ~ f(g, model = "bym2", graph = a), d), "`bym2(g, graph = graph)`")
  expect_refused(lgm(y ~ s(x, k = 5), d), "`rw2(x)`")
  expect_refused(lgm(y ~ s(x, z), d), "`matern(x, z, mesh = mesh)`")
  expect_refused(lgm(y ~ x, d, poisson(), E = e), "offset(log(E))")
  expect_refused(lgm(y ~ x, d, binomial(), Ntrials = e), "cbind(y, Ntrials - y)")
  expect_refused(lgm(y ~ x + survival::strata(g), d), "`family_cox(strata = g)`")
  expect_refused(lgm(y ~ x + frailty(g), d), "`(1 | g)`")
  s <- function(x) x^2
  expect_named(coef(lgm(v ~ s(x), d)), c("(Intercept)", "s(x)"))
})

test_that("misplaced terms and unknown arguments are errors", {
  expect_refused(lgm(y ~ x:rw1(g), d), "`rw1(g)` must be added to the formula by itself")
  expect_refused(lgm(y ~ x - (1 | g), d), "by itself")
  expect_refused(lgm(y ~ iid(g) + (1 | g), d), "Two terms have the label `iid(g)`")
  expect_refused(lgm(y ~ x + 1 | g, d), "needs its parentheses")
  expect_refused(lgm(y ~ y + x, d), "also on the right")
  expect_refused(lgm(~x, d), "with a response")
  expect_refused(lgm(y ~ x, poisson(), d), "`data` must be a data frame")
  expect_refused(lgm(y ~ x, d, priors = flat()), "no argument `priors`")
  expect_refused(lgm_control(strategy = "fast"), "`strategy` must be one of")
  expect_refused(lgm_control(threads = 1.5), "`threads`")
  expect_refused(tidy(base, level = 0.9), "no argument `level`")
  expect_refused(update(base, wieghts = z), "no argument `wieghts`")
})

test_that("a factor beyond the memory limit is blamed on its term", {
  set.seed(2)
  crossed <- data.frame(y = rnorm(3000), a = sample(300, 3000, TRUE), b = sample(300, 3000, TRUE))
  error <- expect_error(
    lgm(y ~ (1 | a) + (1 | b), crossed, control = lgm_control(max_bytes = 1e5)),
    class = "lapwing_error_too_large"
  )
  expect_match(conditionMessage(error), "iid\\([ab]\\).*max_bytes")
})
