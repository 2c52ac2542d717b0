# The summary columns of a result, from the engine's marginals, from grids or from draws.

summary_columns <- function(mean, sd, quantiles, mode) {
  list(
    estimate = mean, std.error = sd, conf.low = quantiles[[1L]], median = quantiles[[2L]],
    conf.high = quantiles[[3L]], mode = mode
  )
}

# The summary columns of the engine's targets.
summarise_targets <- function(fit, targets, probabilities, transform = NULL, offset = NULL) {
  task <- list(
    marginals = fit$posterior$marginals, targets = targets, probabilities = probabilities,
    transform = transform, offset = offset
  )
  summary <- engine("summarise", task, if (length(targets) < 300L) 0L else fit$control$threads)
  summary_columns(summary$mean, summary$sd, summary$quantiles, summary$mode)
}

target_means <- function(fit, targets) {
  engine("summarise", list(marginals = fit$posterior$marginals, targets = targets), fit$control$threads)$mean
}

summarise_hypers <- function(marginals, probabilities) {
  quantiles <- vapply(marginals, grid_quantiles, probabilities, probabilities)
  field <- function(name) vapply(marginals, `[[`, 0, name)
  summary_columns(field("mean"), field("sd"), lapply(1:3, function(k) quantiles[k, ]), field("mode"))
}

grid_quantiles <- function(marginal, probabilities) {
  cdf <- marginal$cdf
  below <- findInterval(probabilities, cdf, all.inside = TRUE)
  share <- (probabilities - cdf[below]) / (cdf[below + 1L] - cdf[below])
  marginal$x[below] + pmin.int(pmax.int(share, 0), 1) * (marginal$x[below + 1L] - marginal$x[below])
}

# The summary columns of each column of draws.
summarise_draws <- function(draws, request) {
  summary <- vapply(seq_len(ncol(draws)), function(k) {
    x <- draws[, k]
    if (anyNA(x)) return(rep(NA_real_, 6L))
    smooth <- if (all(is.finite(x)) && max(x) > min(x)) stats::density(x, cut = 0, n = 256L)
    mode <- smooth$x[which.max(smooth$y)] %||% stats::median(x)
    c(mean(x), stats::sd(x), mode, stats::quantile(x, request$probabilities, names = FALSE))
  }, numeric(6L))
  c(
    summary_columns(summary[1L, ], summary[2L, ], lapply(4:6, function(k) summary[k, ]), summary[3L, ]),
    if (!is.null(request$above)) list(exceedance = colMeans(draws > rep(request$above, each = nrow(draws))))
  )
}
