#' @importFrom generics augment
#' @export
generics::augment

#' Fitted values, residuals and leave-one-out checks by row
#'
#' The conditional predictive ordinate is \eqn{p(y_i \mid y_{-i})}{p(y_i | y_-i)}, and is small for a row
#' that the others predict badly. The probability integral transform is
#' \eqn{P(Y_i \le y_i \mid y_{-i})}{P(Y_i <= y_i | y_-i)}, and is uniform if the model is right. For a
#' discrete or censored response it is drawn uniformly from the interval of probabilities that the
#' observation covers. A quantile residual is its normal score (Dunn and Smyth, 1996).
#'
#' `augment()` always uses the same uniform numbers and leaves R's random stream alone. `residuals()` draws
#' them from that stream, if it needs any, so that [set.seed()] applies and repeated calls differ.
#'
#' @param x,object A fit from [lgm()].
#' @param data The data to which the columns are added, by default those of the fit. It must have as many
#'   rows as they had before `subset`.
#' @param newdata Other rows, which get the fitted values alone.
#' @param type `"response"` for the response minus [fitted()], which is `NA` for a censored time, or
#'   `"quantile"`. A Cox model has only the latter.
#' @param ... Must be empty.
#' @param response With several responses, the name of one. Without it the result is a named list.
#' @param conf.level The probability of the equal-tailed credible interval.
#' @return `augment()` gives the data with the posterior mean `.fitted` of the mean response, its sd
#'   `.se.fit` and limits `.lower` and `.upper`, and `.cpo` and `.pit`. `residuals()` gives a vector. Rows
#'   that were left out, or lack the response that a value needs, get `NA`.
#' @seealso [lgm_cv()], [glance.lgm_fit()]
#' @examples
#' fit <- lgm(y ~ lbase + trt + (1 | subject), MASS::epil, poisson())
#' rows <- augment(fit)
#' rows[order(rows$.cpo)[1:3], c("y", ".fitted", ".cpo", ".pit")]
#' qqnorm(residuals(fit, "quantile"))
#' @export
augment.lgm_fit <- function(x, data = NULL, newdata = NULL, ..., response = NULL,
                            conf.level = 0.95) { # nolint
  reject_dots("augment", ...)
  if (!is.null(data) && !is.null(newdata)) abort("Give `data` or `newdata`, not both.")
  by_response(x, response, function(response) {
    table <- newdata %||% augmented_rows(response, data)
    means <- predict(x, newdata, "response", response = response$name, conf.level = conf.level)
    columns <- unclass(means)[c("estimate", "std.error", "conf.low", "conf.high")]
    names(columns) <- c(".fitted", ".se.fit", ".lower", ".upper")
    if (is.null(newdata)) {
      scores <- pointwise_criteria(x, response, pit = TRUE)
      columns$.cpo <- by_informative_row(exp(scores$log_cpo), response)
      columns$.pit <- by_informative_row(randomised_pit(scores, scores$uniform), response)
    }
    for (name in names(columns)) table[[name]] <- columns[[name]]
    table
  })
}

# The data frame at the rows that results cover. Without one, the variables of the model stand in.
augmented_rows <- function(response, data) {
  observation <- response$observation
  size <- data_size(response)
  if (!is.null(data) && (!is.data.frame(data) || nrow(data) != size)) {
    abort("`data` must be a data frame with the ", size, " rows that the fit was given.")
  }
  data <- data %||% observation$data
  if (!is.data.frame(data)) {
    names <- all.vars(observation$formula)
    values <- lapply(names, function(name) data[[name]] %||% get0(name, response$scope))
    is_column <- vapply(values, function(value) is.atomic(value) && NROW(value) == size, NA)
    data <- values[is_column]
    attributes(data) <- list(names = names[is_column], class = "data.frame", row.names = seq_len(size))
  }
  if (is.null(response$selected)) data else data[response$selected, , drop = FALSE]
}

#' @rdname augment.lgm_fit
#' @importFrom stats residuals
#' @export
residuals.lgm_fit <- function(object, type = "response", ..., response = NULL) {
  reject_dots("residuals", ...)
  check_option(type, "type", c("response", "quantile"))
  residual <- if (type == "response") response_residuals else quantile_residuals
  by_response(object, response, function(response) residual(object, response))
}

response_residuals <- function(fit, response) {
  observed <- response$observed
  if (is_cox(response)) {
    abort("A Cox model has no mean response to subtract. Use `type = \"quantile\"`.")
  }
  unknown <- observed$missing | if (inherits(response$y, "Surv")) observed$columns[[2L]] != 1 else FALSE
  by_user_row(replace(observed$y - mean_responses(fit, response), unknown, NA), response)
}

quantile_residuals <- function(fit, response) {
  scores <- pointwise_criteria(fit, response, pit = TRUE)
  if (all(is.na(scores$below))) abort("Quantile residuals need the `cdf` of `family_custom()`.")
  is_random <- any(scores$up_to > scores$below, na.rm = TRUE)
  pit <- randomised_pit(scores, if (is_random) stats::runif(length(scores$below)) else 0)
  # Beyond this a probability cannot be told from 1.
  least <- .Machine$double.eps
  by_informative_row(stats::qnorm(pmin.int(pmax.int(pit, least), 1 - least)), response)
}

randomised_pit <- function(scores, uniform) {
  pmin.int(pmax.int(scores$below + uniform * (scores$up_to - scores$below), 0), 1)
}
