#' Whether to trust a fit
#'
#' Lists the checks of the approximation and of the priors, and gives a verdict. A `"problem"` means that
#' the answer should not be trusted as it stands; [lgm()] warns of those in the first table. A `"note"` is
#' worth knowing, but casts no doubt on the computation. None of this says whether the model suits the data:
#' for that see [augment.lgm_fit()].
#'
#' | check | value | not `"ok"` when |
#' |---|---|---|
#' | `convergence` | 1 if the search found the hyperparameters' mode | it did not |
#' | `curvature` | 1 if the posterior is concave there | it is not (a note) |
#' | `integration` | the error in the log density of the hyperparameters | above 0.25 (a note) or 0.4 |
#' | `edge` | the density where the integration had to stop, relative to the top | above 0.1 |
#' | `second_mode` | the mass beyond a valley of under 60% of the lower peak | above 0.05 |
#' | `correction` | how far `"auto"` moved the Laplace answer, in sds | above 1 (a note), or it failed |
#' | `strategy` | with another `strategy`, the farthest that a mean is from its mode, in sds | see below |
#' | `identification` | the lowest correlation of two variances | below -0.85 (a note) or -0.96 |
#' | `prior_conflict` | the distance of the posterior from the prior, in sds | above 3.3 (a note) |
#' | `prior_weight` | the posterior variance over the prior variance | above 0.8 (a note) |
#'
#' `"gaussian"` leaves the distance from mode to mean out, and is unsafe above 0.5. The other strategies
#' correct it to first order, and are unsafe above 2. `identification` concerns only variances whose
#' coefficients of variation exceed 0.45. But an independent effect for each row of a Gaussian
#' response is always a problem beside the residual sd, as are two such terms on the same groups. The prior
#' checks of a hyperparameter are made on the scale on which its prior is standard normal.
#'
#' `thorough = TRUE` adds the checks of Rue, Martino and Chopin (2009, section 4), at the heaviest
#' integration point, and a search for other modes from four distant starts for each hyperparameter:
#'
#' | check | value | not `"ok"` when |
#' |---|---|---|
#' | `effective_parameters` | their number for each row | above 0.5, unless all is Gaussian (a note) |
#' | `remainder` | the log-likelihood beyond second order, for each row: 95% bound | above 0.1 (a note) |
#' | `divergence_gaussian`, `divergence_simplified_laplace` | that strategy's worst divergence | never |
#' | `divergence` | the same for the fit's own `strategy`, unless that is `"auto"` | above 0.02 |
#' | `missed_mode` | the share of the mass at a mode outside the reported posterior | above 0.05 |
#'
#' A divergence is the mean of the two Kullback-Leibler divergences, from three moments, between a marginal
#' and the best one at hand: that of `"auto"`, else of expectation propagation. An error of 0.2 sd in a mean
#' gives 0.02.
#'
#' @param fit A fit from [lgm()].
#' @param thorough Whether to add the checks that cost further computation.
#' @param x The result of `lgm_check()`.
#' @param ... Must be empty for `lgm_check()`.
#' @return A data frame with the `check`, the `term` that it concerns, its `value`, the `status` (`"ok"`,
#'   `"note"` or `"problem"`) and a `message` where that is not `"ok"`. It prints with the verdict.
#' @examples
#' lgm_check(lgm(y ~ lbase + trt + (1 | subject), MASS::epil, poisson()), thorough = TRUE)
#' @export
lgm_check <- function(fit, ..., thorough = FALSE) {
  reject_dots("lgm_check", ...)
  check_fit(fit)
  check_switch(thorough, "thorough")
  findings <- c(trust_findings(fit), prior_findings(fit))
  if (thorough) findings <- c(findings, accuracy_findings(fit), missed_mode_findings(fit))
  structure(list2DF(stack_tables(findings)), class = c("lgm_check", "data.frame"))
}

#' @rdname lgm_check
#' @export
print.lgm_check <- function(x, ...) {
  if (!all(c("check", "term", "value", "status", "message") %in% names(x))) return(NextMethod())
  shown <- list2DF(list(
    check = x$check, term = replace(x$term, is.na(x$term), ""),
    value = format(round(x$value, 3L), scientific = FALSE), status = x$status
  ))
  print(shown, right = FALSE, row.names = FALSE)
  messages <- sprintf("* %s", x$message[x$status != "ok"])
  writeLines(c("", strwrap(c(paste("Verdict:", verdict(x)), messages), exdent = 2L)))
  invisible(x)
}

verdict <- function(checks) {
  listed <- function(status) toString(gsub("_", " ", unique(checks$check[checks$status == status])))
  problems <- listed("problem")
  if (nzchar(problems)) return(paste0("do not trust this fit as it stands (", problems, ")."))
  if (all(checks$status == "ok")) return("no problem found.")
  paste0("no problem found, but see the notes (", listed("note"), ").")
}

# One row of the table. The message, in `...`, is put together only if it is needed.
finding <- function(check, value, ..., problem = FALSE, note = FALSE, term = NA_character_) {
  status <- if (isTRUE(problem)) "problem" else if (isTRUE(note)) "note" else "ok"
  list(
    check = check, term = term, value = as.double(value), status = status,
    message = if (status == "ok") NA_character_ else paste0(...)
  )
}

# The coefficient or term that one of the engine's targets belongs to.
target_label <- function(fit, target) {
  model <- fit$model
  offsets <- node_offsets(model)
  if (target <= model$fixed_nodes) return("fixed effects")
  if (target <= offsets[length(offsets)]) return(model$blocks[[findInterval(target - 1L, offsets)]]$label)
  fixed <- fixed_quantities(fit, design_layout(model))
  c(fixed$term[fixed$target == target], "predictor")[1L]
}
