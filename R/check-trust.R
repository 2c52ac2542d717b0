# The checks that every fit gets. They read only what the fit holds, and take microseconds. Without
# `in_full`, those that are sure to pass may be left out.
trust_findings <- function(fit, in_full = TRUE) {
  found <- fit$posterior$diagnostics
  free <- free_hypers(fit)
  is_corrected <- fit$control$strategy == "auto" && !found$correction_failed
  c(
    if (length(free)) hyper_findings(fit, found, free),
    if (in_full || !is_corrected) list(method_finding(fit, found)),
    identification_findings(fit, free)
  )
}

hyper_findings <- function(fit, found, free) {
  hypers <- fit$model$hypers
  label <- function(k) hyper_label(hypers[[k]])
  all_labels <- function() enumerate(backtick(vapply(free, label, "")))
  remedy <- "a more informative prior or a fixed value."
  edge <- free[which.max(found$edge_density[free])]
  masses <- numeric(length(hypers))
  for (k in free) masses[k] <- second_mode_mass(hypers[[k]], fit$posterior$hypers[[k]])
  split <- free[which.max(masses[free])]
  list(
    finding(
      "convergence", found$converged, problem = !found$converged,
      "The search for the posterior mode of ", all_labels(), " did not converge. ",
      "Give the least known ", remedy
    ),
    finding(
      "curvature", found$is_concave, note = !found$is_concave,
      "The posterior of ", all_labels(), " is flat or bends at its mode, so the data say little about some."
    ),
    finding(
      "integration", found$integration_error,
      problem = found$integration_error > 0.4, note = found$integration_error > 0.25,
      "The posterior of ", all_labels(), " has a shape that the integration follows only roughly. Try ",
      "`integration = \"grid\"` in `lgm_control()`, or give the least known ", remedy
    ),
    finding(
      "edge", found$edge_density[edge], problem = found$edge_density[edge] > 0.1, term = label(edge),
      "The posterior of ", backtick(label(edge)), " is still high where it can no longer be computed, ",
      "so part of it is missing. Give it ", remedy
    ),
    finding(
      "second_mode", masses[split], problem = masses[split] > 0.05, term = label(split),
      "The posterior of ", backtick(label(split)), " has a second mode with about ",
      round(100 * masses[split]), "% of the mass, which a mean and an interval describe badly. Look at ",
      "`marginals()`, and give it a prior that agrees with the data or rules one mode out."
    )
  )
}

# The most mass that a valley cuts off. The density is taken on the unbounded scale, on which a finite
# density at a bound is no mode.
second_mode_mass <- function(hyper, marginal) {
  density <- marginal$density
  if (hyper$lower > -Inf) density <- density * (marginal$x - hyper$lower)
  if (hyper$upper < Inf) density <- density * (hyper$upper - marginal$x)
  backwards <- rev(seq_along(density))
  level <- density / pmin.int(cummax(density), cummax(density[backwards])[backwards])
  if (!any(level < 0.6, na.rm = TRUE)) return(0)
  cdf <- marginal$cdf[which(level < 0.6 & diff(c(1, level)) < 0 & diff(c(level, 1)) >= 0)]
  max(0, pmin.int(cdf, 1 - cdf))
}

# For a strategy that the user chose, `latent_correction` is the distance from a mode to its mean.
method_finding <- function(fit, found) {
  strategy <- fit$control$strategy
  size <- found$latent_correction
  term <- if (size > 0) target_label(fit, found$corrected_target) else NA_character_
  if (found$correction_failed) {
    owners <- enumerate(c("the fixed effects", sprintf("`%s`", block_labels(fit$model$blocks))))
    return(finding(
      "correction", NA, problem = TRUE,
      "The Laplace approximation for ", owners, " could be neither checked nor corrected, which happens ",
      "with outliers that the likelihood can explain in two ways. Use a family with lighter tails or more ",
      "informative priors, or compare with `strategy = \"laplace\"` in `lgm_control()`."
    ))
  }
  if (strategy == "auto") {
    return(finding(
      "correction", max(size, found$hyper_correction), note = size > 1, term = term,
      "A correction of ", signif(size, 2L), " sd was applied to ", backtick(term), ". That is reliable ",
      "for a log-concave likelihood; with another, the effect may have two modes that the fit hides."
    ))
  }
  finding(
    "strategy", size, problem = size > if (strategy == "gaussian") 0.5 else 2, term = term,
    "The posterior of ", backtick(term), " is too far from Gaussian for `strategy = \"", strategy, "\"`: ",
    "its mean is about ", signif(size, 2L), " sd from its mode. Use `strategy = \"auto\"`."
  )
}

# The one place where a finished fit says that it should not be trusted.
warn_about_trust <- function(fit) {
  for (block in fit$model$blocks) {
    if (is.function(block$after_fit)) block$after_fit(block, fit$posterior$hypers[block$hyper_index])
  }
  for (found in trust_findings(fit, in_full = FALSE)) {
    if (found$status == "problem") warn(found$message, class = found$check)
  }
}
