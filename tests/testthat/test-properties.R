# What must hold for every model. LAPWING_MODELS=500 tries more, and the slow ones with a mesh too.
is_long <- nzchar(Sys.getenv("LAPWING_MODELS"))
seeds <- seq_len(if (is_long) as.integer(Sys.getenv("LAPWING_MODELS")) else 18L)

quiet_fit <- function(model, data = model$data, ...) suppressWarnings(fit_random(model, data, ...))

# A range's posterior may have no moments.
by_quantiles <- function(fit) {
  table <- tidy(fit)
  data.frame(estimate = table$median, std.error = (table$conf.high - table$conf.low) / 4)
}

for (seed in seeds) {
  model <- random_model(seed, most_rows = 120)
  if (!is_long && "matern" %in% all.names(model$formula)) next
  d <- model$data
  fit <- quiet_fit(model)
  about <- paste0(" (seed ", seed, ", ", model$kind, ")")

  test_that(paste0("row order and labels change nothing", about), {
    order <- sample(nrow(d))
    relabelled <- within(d, {
      g <- paste("level", sample(max(g))[g])
      h <- factor(h, max(h):0)
      k <- -k / 2
    })
    again <- quiet_fit(model, relabelled[order, ])
    expect_same_posterior(by_quantiles(again), by_quantiles(fit), 0.02)
    expect_same_posterior(predict(again), predict(fit)[order, ], 0.02)
  })

  test_that(paste0("units and origins change nothing else", about), {
    unit <- if (model$kind %in% c("gaussian", "student")) 10^sample(c(-6, 6), 1) else 1
    moved <- within(d, {
      x1 <- 1e6 * x1
      x2 <- 1e-6 * x2
      t <- 1900 + t / 4
      u <- 1e6 * u
      east <- 1000 * east + 5e5
      north <- 1000 * north
      if (unit != 1) y <- unit * y
    })
    expect_same_posterior(predict(quiet_fit(model, moved)) / unit, predict(fit), 0.02)
    # A new origin makes the intercept another quantity, for which "auto" may choose another approximation.
    expect_same_posterior(
      predict(quiet_fit(model, within(d, x1 <- x1 + 1e6), control = at_mode())),
      predict(quiet_fit(model, control = at_mode())), 0.02
    )
  })

  test_that(paste0("densities integrate to one, and to the reported means", about), {
    table <- tidy(fit)
    densities <- marginals(fit)
    key <- function(x) paste(x$term, x$level)
    integrals <- sapply(split(densities, key(densities))[key(table)], function(marginal) {
      area <- function(y) sum(diff(marginal$x) * (y[-1] + y[-length(y)])) / 2
      c(area(marginal$density), area(marginal$density * marginal$x))
    })
    expect_lt(max(abs(integrals[1, ] - 1)), 0.01)
    expect_lt(max(abs(integrals[2, ] / integrals[1, ] - table$estimate) / table$std.error), 0.05)
  })
}
