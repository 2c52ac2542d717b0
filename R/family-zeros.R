#' Hurdles and zero-truncated counts
#'
#' Both take a count family with probabilities \eqn{f}. A truncated count is never zero: its
#' probabilities are \eqn{f(y) / (1 - f(0))}. A hurdle count is zero with probability `zero`, and
#' otherwise truncated.
#'
#' The predictor belongs to the count before truncation, and `type = "response"` predicts the mean
#' after it. For zeros that depend on covariates, fit `y > 0` as a binomial response beside the
#' positive counts as a truncated one.
#' @param family A Poisson, negative binomial, binomial or beta-binomial family.
#' @param zero The probability of a zero: a prior or a number. The default is `prior_beta(1, 1)`.
#' @inherit family_gaussian return seealso
#' @export
#' @examples
#' lgm(count ~ spray, InsectSprays, family_hurdle(family_negbinomial()))
#' lgm(carb ~ wt, mtcars, family_truncated(poisson()))
family_hurdle <- function(family = family_poisson(), zero = NULL) {
  with_zeros(family, "hurdle", list(zero = zero))
}

#' @rdname family_hurdle
#' @export
family_truncated <- function(family = family_poisson()) with_zeros(family, "truncated")

with_zero_inflation <- function(family, zero_inflation) {
  if (is.null(zero_inflation) || (is_number(zero_inflation) && zero_inflation == 0)) return(family)
  with_zeros(family, "inflated", list(zero_inflation = zero_inflation), family$name)
}

with_zeros <- function(family, zeros, hypers = list(), name = paste(zeros, count$name, sep = "_")) {
  count <- as_lgm_family(family)
  if (!count$name %in% c("poisson", "negbinomial", "binomial", "betabinomial") || !is.null(count$zeros)) {
    abort("`family` must be a count family without zero inflation, a hurdle or truncation of its own.")
  }
  if (length(count$variables)) abort("With extra or missing zeros, give the `exposure` as an `offset()`.")
  new_family(name, bind_zeros, count$link, hypers = c(count$hypers, hypers), count = count, zeros = zeros)
}

bind_zeros <- function(family, response) {
  bound <- family$count$bind(family$count, response)
  is_zero <- replace(bound$columns[[1]] == 0, response$missing, NA)
  share <- (sum(is_zero, na.rm = TRUE) + 0.5) / (sum(!response$missing) + 1)
  probability <- function(name, start) list(own_hyper(family, name, prior_beta(1, 1), start, upper = 1))
  if (family$zeros == "truncated") {
    refuse_responses(response, is_zero, response_of(family), " cannot be 0; `family_hurdle()` allows it.")
  }
  bound$hypers <- c(list(), bound$hypers, switch(family$zeros,
    inflated = probability("zero_inflation", share / 2),
    hurdle = probability("zero", share)
  ))
  bound$task <- list(kind = family$count$name, zeros = family$zeros)
  bound
}
