#' Predictions
#'
#' The posterior of the predictor, of the mean response or of a new observation, at the rows of the fit's
#' data or at new ones. It needs no refit.
#'
#' | `type` | gives |
#' |---|---|
#' | `"link"` | the predictor \eqn{\eta}. For a Cox model it leaves out the term `baseline` |
#' | `"response"` | the mean given \eqn{\eta}, zero inflation counted; for the binomial, a probability |
#' | `"predictive"` | a new observation: for the binomial a count, for survival an uncensored time |
#' | `"survival"`, `"hazard"` | for a survival model, each row's curve at `times` |
#'
#' A series is forecast beyond its ends, and a smooth interpolates. A level of a random effect that the
#' fit did not see gets its prior, and its rows share it. A row with a missing covariate gives `NA`.
#'
#' Totals of the response or of new observations, and a Cox model's survival, are summaries of `ndraws`
#' joint draws, which [set.seed()] repeats. Everything else is computed without simulation.
#' @param object A fit from [lgm()].
#' @param newdata A data frame with the variables that the prediction uses, offsets included. By default,
#'   the fit's data. New binomial counts need their trials, written as in the fit's response or weights.
#' @param type See below.
#' @param ... Must be empty.
#' @param terms The terms to add up: labels of latent terms, terms of the fixed part such as `"(Intercept)"`
#'   or `"poly(x, 2)"`, and `"fixed"` for the whole of it. The offset goes with the intercept.
#' @param offset Whether to include the offset. Without it the response is a rate or a relative risk.
#' @param above A threshold, or one for each row of the result. The column `exceedance` is then the
#'   probability of a greater value.
#' @param by,weights Give either for totals over rows, such as abundance by year. `by` names the columns of
#'   the data that form the groups. `weights` multiply the rows, and are evaluated in the data.
#' @param times The times of a survival or hazard curve.
#' @param response With several responses, the name of one.
#' @param conf.level The probability of the equal-tailed credible interval.
#' @param ndraws The number of draws, where they are needed.
#' @return A data frame with the summary columns of [tidy.lgm_fit()] and one row for each row of the data,
#'   with their geometry if the data are an `sf` object. Totals have a row for each group, after the columns
#'   `by`. Curves have one for each `row` and `time`.
#' @seealso [posterior_predict()] for draws, [lgm_contrast()]
#' @examples
#' fit <- lgm(y ~ trt + lbase + (1 | subject), MASS::epil, poisson())
#' patients <- data.frame(trt = "placebo", lbase = 0, subject = c(1, 100))
#' predict(fit, patients, "response", above = 5)
#' predict(fit, patients, "predictive")
#' predict(fit, data.frame(trt = "placebo", lbase = -1:1), "response", terms = "fixed")
#' predict(fit, type = "response", by = "trt")
#'
#' lung <- lgm(survival::Surv(time / 365, status) ~ sex, survival::lung, family_weibull())
#' predict(lung, data.frame(sex = 1:2), "survival", times = 1:2)
#' @export
predict.lgm_fit <- function(object, newdata = NULL, type = "link", ..., terms = NULL, offset = TRUE,
                            above = NULL, by = NULL, weights = NULL, times = NULL, response = NULL,
                            conf.level = 0.95, ndraws = 2000) { # nolint
  reject_dots("predict", ...)
  check_option(type, "type", c("link", "response", "predictive", "survival", "hazard"))
  rows <- prediction_rows(object, response, newdata, terms, offset)
  request <- list(type = type, probabilities = interval_probabilities(conf.level), above = above)
  weights <- look_up(substitute(weights), rows$data, parent.frame())
  is_total <- !is.null(by) || !is.null(weights)
  if (type %in% c("survival", "hazard")) {
    if (is_total) abort("`by` and `weights` do not apply to curves.")
    return(predict_curves(object, rows, times, request, ndraws))
  }
  if (!is.null(times)) abort("`times` is for `type = \"survival\"` and `type = \"hazard\"`.")
  if (is_total) return(predict_totals(object, rows, by, weights, request, ndraws))
  request$above <- checked_above(above, rows$size)[rows$rows]
  table <- list2DF(lapply(summarise_rows(object, rows, request), by_user_row, rows))
  if (!inherits(rows$data, "sf")) return(table)
  geometry <- attr(rows$data, "sf_column")
  table[[geometry]] <- sf::st_geometry(rows$data)[rows$selected %||% TRUE]
  sf::st_sf(table, sf_column_name = geometry)
}

checked_above <- function(above, size) {
  if (is.null(above)) return(NULL)
  if (!is.numeric(above) || !all(is.finite(above)) || !length(above) %in% c(1L, size)) {
    abort("`above` must be a finite number, or one for each of the ", size, " rows of the result.")
  }
  rep_len(as.double(above), size)
}

predict_totals <- function(fit, rows, by, weights, request, ndraws) {
  if (length(rows$rows) == 0L) abort("A total needs a row without missing values.")
  groups <- row_groups(rows, by)
  weights <- weights %||% 1
  size <- max(NROW(rows$data), rows$selected, rows$size)
  if (!is.numeric(weights) || (length(weights) > 1L && length(weights) != size)) {
    abort("`weights` must be a number, or one for each row of the data.")
  }
  weights <- at_data_rows(rep_len(weights, size), rows)
  if (!all(is.finite(weights))) abort("`weights` must be finite.")
  if (length(rows$rows) < rows$size) {
    gaps <- setdiff(seq_len(rows$size), rows$rows)
    warn("The totals leave out rows with a missing value: ", enumerate(gaps), ".", class = "missing")
  }
  totals <- group_sums(groups$group, groups$size, weights)
  request$above <- checked_above(request$above, groups$size)
  summary <- if (is_linear(rows$response, request$type)) {
    design <- design_product(totals, rows_design(rows))
    offset <- if (!is.null(rows$offset)) drop(sparse_times(totals, rows$offset))
    posterior <- new_marginals(fit, rows$model, design)
    summarise_link(fit, posterior, posterior$targets, offset, request)
  } else {
    summarise_draws(draw_rows(fit, rows, request$type, ndraws, totals = totals), request)
  }
  list2DF(c(groups$columns, summary))
}

group_sums <- function(group, groups, weights) sparse_transpose(sparse_indicator(group, groups, weights))

# The `group` of each row in use, and the groups' `columns` in sorted order.
row_groups <- function(rows, by) {
  if (is.null(by)) return(list(group = rep(1L, length(rows$rows)), size = 1L))
  check_option(by, "by", names(rows$data), several = TRUE)
  columns <- lapply(stats::setNames(nm = by), function(name) at_data_rows(rows$data[[name]], rows))
  if (!all(vapply(columns, is.atomic, NA))) abort("`by` must name columns that are vectors.")
  codes <- lapply(columns, function(column) match(column, sort(unique(column), na.last = TRUE)))
  key <- combine_codes(codes, vapply(codes, max, 0, 1))
  keys <- sort(unique(key))
  list(group = match(key, keys), size = length(keys), columns = lapply(columns, `[`, match(keys, key)))
}
