#' Ordered categories
#'
#' A cumulative link model: \eqn{P(y \le k) = F(\tau_k - \eta)}, where \eqn{F} is the inverse link,
#' so that a larger predictor means a higher category. The response is an ordered factor, or category
#' numbers from 1, and its mean is the expected category number.
#'
#' The first threshold \eqn{\tau_1} is 0, and the intercept stands in for it. The hyperparameters are
#' the gaps \eqn{\tau_k - \tau_{k - 1}}: the width of each category but the first and last. The
#' coefficients are those of `MASS::polr()`, and `tidy(fit, "thresholds")` gives its `zeta`:
#' \eqn{\tau_k} less the intercept.
#' @param gap One prior for every gap, or numbers that fix them. The default is `prior_gamma(1.5, 0.5)`.
#' @inheritParams family_binomial
#' @inherit family_gaussian return seealso
#' @export
#' @examples
#' fit <- lgm(ordered(gear) ~ mpg, mtcars, family_ordinal())
#' tidy(fit, c("fixed", "thresholds"))
family_ordinal <- function(gap = NULL, link = "logit") {
  new_family("ordinal", bind_ordinal, probability_links, link, list(gap = gap))
}

bind_ordinal <- function(family, response) {
  labels <- levels(response$y)
  advice <- " must be an `ordered()` factor, or category numbers from 1."
  if (is.ordered(response$y)) response$y <- as.integer(response$y)
  if (!is.numeric(response$y)) abort(response_of(family), advice)
  y <- numeric_response(family, response)
  refuse_responses(response, y < 1 | y != round(y), response_of(family), advice)
  size <- max(length(labels), y, 0, na.rm = TRUE)
  if (size < 2 || size > 50) abort(response_of(family), " must have from 2 to 50 categories, not ", size, ".")
  counts <- tabulate(y, size) + 0.5
  thresholds <- apply_link(family, cumsum(counts)[-size] / sum(counts))
  given <- family$hypers[["gap"]]
  if (is.numeric(given) && !length(given) %in% c(1, size - 2)) {
    abort("`gap` must be a prior, one number, or a number for each of the ", size - 2, " inner categories.")
  }
  hypers <- lapply(seq_len(size - 2), function(k) {
    new_hyper("gap", if (is.numeric(given)) given[min(k, length(given))] else given, prior_gamma(1.5, 0.5),
      start = thresholds[k + 1] - thresholds[k], level = labels[k + 1] %||% (k + 1), owner = family$name
    )
  })
  list(
    columns = list(y), hypers = hypers, task = list(thresholds = thresholds - thresholds[1]),
    centre = -thresholds[1], labels = labels
  )
}
