#' Fit again with changes
#'
#' The fit holds its data, so this works on a saved fit too. If only the formula's right side changes, the
#' search starts from the old hyperparameters, and the result may differ from a fresh fit's by a few
#' hundredths of a posterior standard deviation.
#'
#' @param object A fit from [lgm()].
#' @param formula. Changes to the formula, as for [update.formula()]: `. ~ . + x`.
#' @param ... New values for the arguments of [lgm()] `data`, `family`, `weights`, `subset`, `prior` and
#'   `prior_intercept`, by name. `NULL` restores a default.
#' @param control Settings from [lgm_control()], by default the fit's.
#' @param response With several responses, the name of the one to change.
#' @return A new fit.
#' @examples
#' fit <- lgm(weight ~ Time + (1 | Chick), ChickWeight)
#' update(fit, . ~ . + Diet, subset = Time > 0)
#' @export
update.lgm_fit <- function(object, formula. = NULL, ..., control = object$control, response = NULL) { # nolint
  check_fit(object)
  caller <- parent.frame()
  observations <- lapply(object$model$responses, function(response) {
    observation <- response$observation
    scope <- list2env(as.list(response$scope, all.names = TRUE), parent = caller)
    environment(observation$formula) <- observation$caller <- scope
    observation
  })
  if (!is.null(formula.) || ...length() > 0L) {
    chosen <- choose_response(object$model, response)$name %||% 1L
    observations[[chosen]] <- change_observation(observations[[chosen]], formula., caller, ...)
  }
  is_warm <- length(formula.) == 3L && identical(formula.[[2L]], quote(.)) && ...length() == 0L
  fit_observations(observations, control, if (is_warm) hyper_medians(object))
}

# Of the free hyperparameters, on the scale that the engine takes them.
hyper_medians <- function(fit) {
  median <- function(marginal) if (is.null(marginal)) NA_real_ else marginal$x[which.max(marginal$cdf >= 0.5)]
  stats::setNames(vapply(fit$posterior$hypers, median, 0), vapply(fit$model$hypers, hyper_label, ""))
}

change_observation <- function(.old, .formula, .caller, ...) {
  changes <- as.list(substitute(list(...)))[-1L]
  labels <- names_or_blank(changes)
  unknown <- !labels %in% c("data", "family", "weights", "subset", "prior", "prior_intercept")
  do.call(reject_fit_dots, c("update", changes[unknown]))
  for (k in which(!labels %in% c("weights", "subset"))) changes[k] <- list(...elt(k))
  # What the caller writes now means the caller's variables, not the fit's copies of them.
  fresh <- all.vars(as.expression(c(changes$weights, changes$subset)))
  fresh <- intersect(fresh[vapply(fresh, exists, NA, .caller)], names(.old$caller))
  rm(list = setdiff(fresh, all.vars(.old$formula)), envir = .old$caller)
  if (!is.null(.formula)) .old$formula <- update_formula(.old, .formula)
  .old[labels] <- changes
  do.call(new_observation, unclass(.old), quote = TRUE)
}

# update.formula() cannot remove an offset and rewrites terms as text, so all but the fixed effects travel
# through it as plain names.
update_formula <- function(observation, new) {
  if (!inherits(new, "formula")) abort("`formula.` must be a formula, such as `. ~ . + x`.")
  old <- observation$formula
  parsed <- parse_formula(observation, environment(old))
  calls <- parsed$calls
  names(calls) <- paste0(".term", seq_along(calls), recycle0 = TRUE)
  disguise <- function(e) {
    if (!is.call(e)) return(e)
    k <- Position(function(call) identical(call, e), calls)
    if (is.na(k)) as.call(lapply(e, disguise)) else as.name(names(calls)[k])
  }
  old[[3L]] <- Reduce(function(a, b) call("+", a, b), lapply(calls, disguise), parsed$fixed[[2L]])
  new[[length(new)]] <- disguise(new[[length(new)]])
  updated <- stats::update.formula(old, new)
  updated[[3L]] <- do.call(substitute, list(updated[[3L]], calls))
  updated
}
