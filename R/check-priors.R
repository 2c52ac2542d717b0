# Priors that conflict with the data or outweigh them: all that do, else the one that comes closest.
prior_findings <- function(fit) {
  scores <- stack_tables(c(list(coefficient_scores(fit)), hyper_scores(fit)))
  if (length(scores$term) == 0L) return(NULL)
  # With a standard normal prior and a Gaussian likelihood, the posterior mean has variance 1 - sd^2
  # before the data are seen. The floor keeps rounding from deciding where the data say nothing.
  conflict <- abs(scores$mean) / sqrt(pmax(1 - scores$sd^2, 0.5))
  weight <- ifelse(conflict > 1, pmin(scores$sd^2, 0.8), scores$sd^2)
  worst <- function(check, values, limit, before, after) {
    lapply(union(which(values > limit), which.max(values)), function(k) {
      term <- scores$term[k]
      finding(check, values[k], note = values[k] > limit, term = term, before, backtick(term), after)
    })
  }
  c(
    worst(
      "prior_conflict", conflict, 3.3, "The data put ",
      " far in the tail of its prior. Check the prior's units, or widen it."
    ),
    worst("prior_weight", weight, 0.8, "The data say little about ", ", which nearly keeps its prior.")
  )
}

# The posterior `mean` and `sd` in the prior's standard units. The default prior of an intercept is for
# the covariates' means, which is not the reported quantity.
coefficient_scores <- function(fit) {
  posterior <- tidy(fit, "fixed")
  priors <- lapply(fit$model$responses, function(response) response$fixed$priors)
  priors <- stack_tables(unname(priors))
  kept <- !(priors$is_default & endsWith(posterior$term, "(Intercept)"))
  list(
    term = posterior$term[kept], mean = ((posterior$estimate - priors$mean) / priors$sd)[kept],
    sd = (posterior$std.error / priors$sd)[kept]
  )
}

# The same from the normal scores, under the prior, of each hyperparameter's posterior quantiles.
hyper_scores <- function(fit) {
  grid <- seq(-5, 5, 0.125)
  lapply(free_hypers(fit), function(k) {
    hyper <- fit$model$hypers[[k]]
    prior <- prior_quantile(hyper, stats::pnorm(grid))
    is_known <- is.finite(prior) & !duplicated(prior)
    posterior <- grid_quantiles(fit$posterior$hypers[[k]], stats::pnorm(-1:1))
    if (sum(is_known) < 2L) return(list(term = character(), mean = numeric(), sd = numeric()))
    scores <- stats::approx(prior[is_known], grid[is_known], posterior, rule = 2L)$y
    list(term = hyper_label(hyper), mean = scores[2L], sd = (scores[3L] - scores[1L]) / 2)
  })
}
