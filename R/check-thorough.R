# The checks of Rue, Martino and Chopin (2009).
accuracy_findings <- function(fit) {
  is_auto <- fit$control$strategy == "auto"
  measured <- revisit_fit(fit, "accuracy", is_best = is_auto)
  share <- fit$posterior$effective_parameters / nobs(fit)
  remainder <- stats::quantile(abs(measured$remainder), 0.95, names = FALSE) / nobs(fit)
  # The fixed effects' working nodes are not reported.
  reported <- seq_along(measured$fitted) > fit$model$fixed_nodes
  divergence <- function(check, values, limit = Inf) {
    worst <- which.max(values * reported)
    term <- if (values[worst] > 1e-9) target_label(fit, worst) else NA_character_
    finding(
      check, values[worst], problem = values[worst] > limit, term = term,
      "Expectation propagation gives another posterior for ", backtick(term), ". Use `strategy = \"auto\"`."
    )
  }
  needs <- "so the posterior may be far from Gaussian, and needs the corrections of `strategy = \"auto\"`."
  c(
    list(
      finding(
        "effective_parameters", share, note = share > 0.5 && remainder > 1e-6,
        "There are fewer than two rows for each effective parameter, ", needs
      ),
      finding(
        "remainder", remainder, note = remainder > 0.1,
        "The log-likelihood is not nearly quadratic, ", needs
      ),
      divergence("divergence_gaussian", measured$gaussian),
      divergence("divergence_simplified_laplace", measured$simplified_laplace)
    ),
    if (!is_auto) list(divergence("divergence", measured$fitted, 0.02))
  )
}

# Searches again from distant starts, for a mode outside the posterior that the fit reports.
missed_mode_findings <- function(fit) {
  free <- free_hypers(fit)
  if (length(free) == 0L) return(NULL)
  found <- revisit_fit(fit, "modes")
  values <- matrix(found$values, length(fit$model$hypers))[free, , drop = FALSE]
  bulk <- vapply(fit$posterior$hypers[free], grid_quantiles, c(0, 0), c(1e-3, 1 - 1e-3))
  is_outside <- values < bulk[1L, ] | values > bulk[2L, ]
  masses <- stats::plogis(found$log_mass - found$log_mass[1L]) * (colSums(is_outside & !is_outside[, 1L]) > 0)
  top <- which.max(masses)
  axis <- which.max(is_outside[, top])
  term <- if (masses[top] > 0) hyper_label(fit$model$hypers[[free[axis]]]) else NA_character_
  list(finding(
    "missed_mode", masses[top], problem = masses[top] > 0.05, term = term,
    "The fit has missed a mode with ", backtick(term), " near ", signif(values[axis, top], 2L),
    ", which has about ", round(100 * masses[top]), "% of the mass. Give it a prior that agrees with the ",
    "data, such as the default."
  ))
}
