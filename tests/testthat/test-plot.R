skip_if_not_installed("ggplot2")

# Drawing finds the mistakes that building a ggplot leaves for later.
drawn <- function(plot) {
  grDevices::pdf(NULL)
  on.exit(grDevices::dev.off())
  testthat::expect_no_warning(if (inherits(plot, "ggplot")) print(plot))
  plot
}

nodes_of <- function(fit, term, ...) {
  table <- tidy(fit, "random", ...)
  table[table$term == term, ]
}

squares <- function(size) sf::st_make_grid(sf::st_bbox(c(xmin = 0, ymin = 0, xmax = size, ymax = size)), 1)

test_that("marginals are drawn with their own priors", {
  d <- grouped_counts()
  fit <- lgm(y ~ x + iid(g, sd = prior_gamma(2, 3)), d, poisson(), prior = prior_normal(0.3, 0.2))
  curves <- drawn(plot_marginals(fit))$data
  curves <- split(curves, curves$quantity)
  expect_named(curves, c("(Intercept)", "x", "iid(g).sd"))
  expect_equal(curves$x$prior, dnorm(curves$x$x, 0.3, 0.2))
  expect_equal(curves[[3]]$prior, dgamma(curves[[3]]$x, 2, 3))
  expect_true(all(is.na(curves[[1]]$prior)))
  expect_lt(min(curves[[3]]$x), tidy(fit, "hyper", conf.level = 0.99)$conf.low)
  expect_gt(max(curves[[3]]$x), tidy(fit, "hyper", conf.level = 0.99)$conf.high)
  expect_identical(levels(plot_marginals(fit, c("iid(g).sd", "x"))$data$quantity), c("iid(g).sd", "x"))
})

test_that("a prior for the covariates' means is not drawn on the reported quantity", {
  fit <- lgm(weight ~ Time + (Time | Chick), ChickWeight)
  curves <- plot_marginals(fit)$data
  has_prior <- tapply(!is.na(curves$prior), curves$quantity, any)
  expect_identical(names(which(has_prior)), c("Time", "iid(Chick).sd[Time]", "gaussian.sd"))
  expect_identical(endsWith(prior_summary(fit)$prior, "means"), as.vector(!has_prior))
})

test_that("many quantities, levels and panels are thinned, with a caption", {
  set.seed(1)
  d <- data.frame(g = rep(1:500, 4), f = gl(20, 100), t = rep(1:4, each = 500))
  d$y <- rnorm(500)[d$g] + rnorm(2000)
  fit <- lgm(y ~ f + iid(g), d)
  plot <- plot_marginals(fit)
  expect_identical(plot$labels$caption, "12 of 22 quantities")
  expect_identical(tail(levels(plot$data$quantity), 2), c("iid(g).sd", "gaussian.sd"))
  plot <- drawn(plot_term(fit))
  all <- nodes_of(fit, "iid(g)")
  expect_identical(plot$labels$caption, "200 of 500 levels")
  expect_equal(plot$data$estimate, sort(all$estimate)[plot$data$rank])
  expect_equal(range(plot$data$estimate), range(all$estimate))
  fit <- lgm(y ~ iid(g, sd = 1, group = ar1(t, rho = 0.9)), d)
  expect_identical(plot_term(fit)$labels$caption, "12 of 500 panels")
  all <- nodes_of(fit, "iid(g)")
  expect_equal(plot_term(fit, panels = 77)$data$estimate, all$estimate[all$index == "77"])
})

test_that("intervals and curves carry the right labels", {
  d <- transform(grouped_counts(), day = as.Date("2020-01-01") + rep(0:9, each = 12))
  fit <- lgm(v ~ f + rw2(day, by = f) + (x | g), d)
  shown <- drawn(plot_term(fit, "rw2(day):f", conf.level = 0.8))$data
  all <- nodes_of(fit, "rw2(day):f", conf.level = 0.8)
  expect_s3_class(shown$x, "Date")
  expect_equal(shown$conf.low, all$conf.low[match(paste(shown$x, shown$panel, sep = ","), all$level)])
  plot <- drawn(plot_term(fit, "iid(g)"))
  all <- nodes_of(fit, "iid(g)")
  slopes <- all[all$coefficient == "x", ]
  axis <- ggplot2::ggplot_build(plot)$layout$panel_params[[2]]$y$get_labels()
  expect_identical(as.vector(axis), slopes$index[order(slopes$estimate)])
})

test_that("maps put each region's value on its polygon", {
  skip_if_not_installed("sf")
  set.seed(1)
  polygons <- squares(3)
  graph <- as_graph(polygons, names = letters[9:1])
  d <- expand.grid(region = letters[1:9], year = 2001:2003)
  d$y <- rnorm(27)
  fit <- lgm(y ~ rw1(year, group = besag(region, graph = graph), name = "both") + iid(region), d)
  shown <- drawn(plot_term(fit, "both", fill = "std.error"))$data
  all <- nodes_of(fit, "both")
  expect_equal(shown$estimate, all$estimate[match(paste(shown$panel, shown$level, sep = ","), all$level)])
  expect_equal(sf::st_geometry(shown)[shown$level == "i"], polygons[c(1, 1, 1)])
  shown <- drawn(plot_term(fit, "iid(region)", geometry = graph))$data
  expect_equal(sf::st_geometry(shown)[match(letters[9:1], shown$level)], polygons)
  expect_s3_class(plot_term(fit, "iid(region)", geometry = polygons)$data, "sf")
  expect_refused(plot_term(fit, "iid(region)", geometry = polygons[1:4]), "one for each of the 9 levels")
})

test_that("images agree with predictions", {
  set.seed(1)
  d <- expand.grid(a = 1:6, b = 2 * 1:8, year = 1:2)
  d$y <- sin(d$a / 2) + d$year * d$b / 10 + rnorm(96, sd = 0.2)
  fit <- lgm(y ~ rw2d(a, b), d)
  shown <- drawn(plot_term(fit))$data
  at <- data.frame(a = shown$y, b = shown$x)
  expect_equal(shown$estimate, predict(fit, at, terms = "rw2d(a, b)")$estimate, tolerance = 1e-4)
  fit <- lgm(y ~ matern(a, b, range = 8, sd = 1, group = iid(year), name = "field"), d)
  shown <- drawn(plot_term(fit))$data
  shown <- shown[seq(1, nrow(shown), by = 301), ]
  at <- data.frame(a = shown$x, b = shown$y, year = as.integer(shown$panel))
  expect_equal(shown$estimate, predict(fit, at, terms = "field")$estimate, tolerance = 1e-4)
})

test_that("a Cox baseline is drawn against time", {
  skip_if_not_installed("survival")
  fit <- lgm(survival::Surv(time, status) ~ sex, survival::lung, family_cox(c(0, 100, 400, 1100)))
  expect_equal(drawn(plot_term(fit))$data$x, c(50, 250, 750))
})

test_that("the PIT histogram counts what augment() gives", {
  fit <- lgm(y ~ x + iid(g), grouped_counts(), poisson())
  bars <- drawn(ggplot2::autoplot(fit, "pit"))$data
  expect_equal(bars$density, hist(augment(fit)$.pit, 0:8 / 8, plot = FALSE)$density)
  expect_equal(c(bars$low[1], bars$high[1]), qbinom(c(0.025, 0.975), 120, 1 / 8) / 15)
})

test_that("the overview covers all responses, or one", {
  d <- grouped_counts()
  fit <- lgm(list(
    a = observe(v ~ x + iid(g, name = "site") + rw1(z), d),
    b = observe(y ~ shared("site", scale = prior_normal(1, 1)), d, poisson())
  ))
  plots <- drawn(plot(fit))
  expect_named(plots, c("marginals", "site", "a.rw1(z)", "pit"))
  expect_identical(levels(plots$pit$data$response), c("a", "b"))
  plots <- drawn(plot(fit, response = "b"))
  expect_named(plots, c("marginals", "site", "pit"))
  expect_setequal(levels(plots$marginals$data$quantity), c("b.(Intercept)", "b.site.scale", "site.sd"))
  expect_named(drawn(plot(lgm(y ~ 0 + iid(g, sd = 1), d, poisson()))), c("iid(g)", "pit"))
})

test_that("bad requests name the choices", {
  fit <- lgm(v ~ rw1(z) + iid(g), grouped_counts())
  expect_refused(plot_term(fit), "\"rw1(z)\", \"iid(g)\"")
  expect_refused(plot_term(fit, "iid(g)", panels = 1), "one panel only")
  expect_refused(plot_term(fit, "rw1(z)", geometry = 1), "terms over regions")
  expect_refused(plot_term(lgm(mpg ~ wt, mtcars)), "no latent term")
  expect_refused(plot_marginals(fit, "z"), "`terms` must be among")
  expect_refused(plot(fit, main = "a"), "no argument `main`")
})

test_that("a long formula is printed with its terms whole", {
  local_reproducible_output(width = 50)
  fit <- lgm(weight ~ Time + Diet + iid(Chick, sd = prior_pc_sd(50, 0.1)), ChickWeight)
  expect_identical(
    capture.output(fit)[1:2],
    c("Formula: weight ~ Time + Diet +", "         iid(Chick, sd = prior_pc_sd(50, 0.1))")
  )
})
