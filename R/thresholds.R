# The thresholds of ordinal responses as MASS::polr() reports them: the summed gaps less the intercept.
# They mix a coefficient with hyperparameters, so they are summarised from joint draws, always the same ones.
threshold_summaries <- function(fit, probabilities) {
  responses <- Filter(function(response) response$observation$family$name == "ordinal", fit$model$responses)
  if (length(responses) == 0L) abort("`effects = \"thresholds\"` is for fits with `family_ordinal()`.")
  count <- min(max(round(1e8 / max(node_offsets(fit$model))), 1000), 20000)
  plan <- with_seed(1L, plan_draws(fit, count))
  stack_tables(lapply(responses, function(response) {
    fixed <- response$fixed
    intercept <- coefficient_design(fit$model, fixed, t(as.double(fixed$names == "(Intercept)")))
    gaps <- cbind(0, t(plan$hypers[response$hyper_index, , drop = FALSE]))
    draws <- gaps %*% upper.tri(diag(ncol(gaps)), diag = TRUE) -
      drop(run_draws(fit, fit$model, plan, stack_designs(list(intercept), fit$model)))
    labels <- response$observed$labels %||% seq_len(ncol(gaps) + 1L)
    between <- paste(labels[-length(labels)], labels[-1L], sep = "|")
    c(
      new_quantities("threshold", paste0(response$prefix, between), NA_character_),
      summarise_draws(draws, list(probabilities = probabilities))
    )
  }))
}
