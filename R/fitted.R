#' @rdname lgm_methods
#' @export
fitted.lgm_fit <- function(object, ..., response = NULL) {
  reject_dots("fitted", ...)
  by_response(object, response, function(response) by_user_row(mean_responses(object, response), response))
}

# Integrates the family's mean over each predictor's marginal, a bounded number of rows at a time.
mean_responses <- function(fit, response, points = 101L, chunk = 20000L) {
  targets <- predictor_targets(fit, response)
  parameters <- vapply(response$hyper_index, function(k) {
    fit$posterior$hypers[[k]]$mean %||% fit$model$hypers[[k]]$start
  }, 0)
  unlist(lapply(seq(1L, length(targets), chunk), function(first) {
    rows <- first:min(first + chunk - 1L, length(targets))
    task <- list(marginals = fit$posterior$marginals, targets = targets[rows], points = points)
    grid <- engine("density", task, fit$control$threads)
    eta <- matrix(grid$x + rep(response$offset[rows] %||% 0, each = points), points)
    means <- evaluate_family(response$observed, parameters, eta, "mean", rows)
    gaps <- diff(eta)
    mass <- grid$density * (rbind(gaps, 0) + rbind(0, gaps))
    mass[, colSums(gaps) == 0] <- 1
    colSums(mass * means) / colSums(mass)
  }))
}
