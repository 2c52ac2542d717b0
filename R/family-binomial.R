#' Successes in trials
#'
#' Each trial succeeds with probability \eqn{p}, the inverse link of \eqn{\eta}. In the beta-binomial
#' family each row draws its own probability from a beta distribution with shapes
#' \eqn{p \cdot \mathrm{precision}} and \eqn{(1 - p) \cdot \mathrm{precision}}, so that two of its
#' trials have correlation \eqn{1 / (1 + \mathrm{precision})}.
#'
#' As in [glm()], the response may be 0 and 1, logical, a factor whose second level is a success,
#' `cbind(successes, failures)`, or proportions with the numbers of trials as `weights`.
#' @inheritParams family_poisson
#' @param precision A prior or a number. The default is `prior_lognormal(2, 2)`.
#' @param link `"logit"`, `"probit"` or `"cloglog"`.
#' @inherit family_poisson return seealso
#' @export
#' @examples
#' lgm(am ~ wt, mtcars, family_binomial(link = "probit"))
#' lgm(cbind(ncases, ncontrols) ~ as.integer(agegp), esoph, family_betabinomial())
family_binomial <- function(zero_inflation = 0, link = "logit") {
  with_zero_inflation(new_family("binomial", bind_binomial, probability_links, link), zero_inflation)
}

#' @rdname family_binomial
#' @export
family_betabinomial <- function(precision = NULL, zero_inflation = 0, link = "logit") {
  hypers <- list(precision = precision)
  with_zero_inflation(
    new_family("betabinomial", bind_betabinomial, probability_links, link, hypers), zero_inflation
  )
}

bind_binomial <- function(family, response) {
  y <- response$y
  is_pair <- is.numeric(y) && NCOL(y) == 2L && !inherits(y, "Surv")
  counts <- if (is_pair) count_pairs(response) else count_proportions(family, response)
  successes <- counts$successes
  trials <- counts$trials
  overall <- (sum(successes, na.rm = TRUE) + 0.5) / (sum(trials[!response$missing]) + 1)
  list(
    columns = list(fill_missing(successes, 0), trials), y = successes / trials, weights = counts$weights,
    centre = apply_link(family, overall)
  )
}

count_pairs <- function(response) {
  count <- function(k, ...) as_counts(as.double(response$y[, k]), response, ...)
  successes <- count(1, "The successes in `cbind(successes, failures)` must be whole numbers from 0.")
  failures <- count(2,
    "The failures in `cbind(successes, failures)` must be whole numbers from 0: ",
    "there cannot be more successes than trials."
  )
  successes[response$missing] <- NA
  list(successes = successes, trials = successes + failures, weights = response$weights)
}

count_proportions <- function(family, response) {
  if (is.factor(response$y)) {
    if (nlevels(response$y) != 2L) {
      abort(
        response_of(family), " is a factor with ", count_of(nlevels(response$y), "level"),
        ", not two. Say which is a success, as in `y == \"yes\"`, or use `family_ordinal()`."
      )
    }
    response$y <- as.integer(response$y) - 1L
  }
  y <- numeric_response(family, response)
  weights <- response$weights
  is_binary <- y == 0 | y == 1
  advice <- " must be 0 or 1, `cbind(successes, failures)`, or a proportion with the trials as `weights`."
  refuse_responses(response, if (is.null(weights)) !is_binary else y < 0 | y > 1, response_of(family), advice)
  if (all(is_binary, na.rm = TRUE)) return(list(successes = y, trials = rep(1, length(y)), weights = weights))
  trials <- as_counts(weights, response, "With proportions, `weights` are the trials: whole numbers from 0.")
  successes <- round(y * trials)
  refuse_responses(
    response, abs(y * trials - successes) > 1e-3, # as glm() allows
    "A proportion times its `weights`, the trials, must be a whole number."
  )
  list(successes = successes, trials = trials, weights = NULL)
}

bind_betabinomial <- function(family, response) {
  bound <- bind_binomial(family, response)
  c(bound, list(hypers = list(own_precision(family, bound$y))))
}

# The sum of a beta distribution's shapes, started from the variance of `proportions`.
own_precision <- function(family, proportions) {
  seen <- without_missing(proportions)
  precision <- mean(seen) * (1 - mean(seen)) / stats::var(seen) - 1
  own_hyper(family, "precision", prior_lognormal(2, 2), start_within(precision, 2, 1e4))
}
