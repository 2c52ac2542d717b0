#' @importFrom generics tidy
#' @export
generics::tidy

#' Posterior summaries as a data frame
#'
#' @param x A fit from [lgm()].
#' @param effects Any of `"fixed"`, `"hyper"` and `"random"`. broom.mixed's `"ran_pars"` and `"ran_vals"`
#'   mean the last two. `"thresholds"` gives those of [family_ordinal()], from up to 20,000 draws.
#' @param conf.level The probability of the equal-tailed credible interval.
#' @param conf.int Accepted as in broom. The interval is always given.
#' @param ... Must be empty.
#' @param exponentiate Whether to summarise the exponential of each fixed and random effect: a rate, odds or
#'   hazard ratio, with its own mean, sd and mode. Hyperparameters and thresholds stay as they are.
#' @return A data frame with a row for each quantity. Hyperparameters that were fixed have none.
#'
#'   | column | meaning |
#'   |---|---|
#'   | `effect` | `"fixed"`, `"hyper"`, `"random"` or `"threshold"` |
#'   | `term` | the coefficient; the owner's label, a dot and the argument (`rw2(age).sd`); the term's label |
#'   | `level` | the node of a latent term, or the effect that a hyperparameter belongs to |
#'   | `estimate`, `std.error` | the posterior mean and standard deviation |
#'   | `conf.low`, `median`, `conf.high`, `mode` | the posterior quantiles and mode |
#'   | `index`, `group`, `coefficient` | with `"random"`: the parts of `level` |
#' @examples
#' fit <- lgm(weight ~ Time + (1 | Chick), ChickWeight)
#' tidy(fit)
#' head(tidy(fit, "random", conf.level = 0.8))
#' @export
tidy.lgm_fit <- function(x, effects = c("fixed", "hyper"), conf.level = 0.95, conf.int = TRUE, # nolint
                         ..., exponentiate = FALSE) {
  reject_dots("tidy", ...)
  check_fit(x)
  check_switch(conf.int, "conf.int")
  check_switch(exponentiate, "exponentiate")
  kinds <- c(
    fixed = "fixed", hyper = "hyper", random = "random", thresholds = "threshold", ran_pars = "hyper",
    ran_vals = "random"
  )
  check_option(effects, "effects", names(kinds), several = TRUE)
  effects <- unique(kinds[effects])
  probabilities <- interval_probabilities(conf.level)
  layout <- design_layout(x$model)
  details <- if ("random" %in% effects) c("index", "group", "coefficient")
  tables <- lapply(effects, function(effect) {
    rows <- switch(effect,
      fixed = fixed_quantities(x, layout), hyper = hyper_quantities(x), random = labelled_nodes(x, layout),
      threshold = threshold_summaries(x, probabilities)
    )
    for (column in details) rows[[column]] <- rows[[column]] %||% rep(NA_integer_, length(rows$term))
    if (all(is.na(rows$level))) rows$level <- as.integer(rows$level)
    if (effect == "threshold") return(rows)
    summary <- if (effect == "hyper") {
      summarise_hypers(rows$marginal, probabilities)
    } else {
      summarise_targets(x, rows$target, probabilities, transform = if (exponentiate) "exp")
    }
    c(rows[c("effect", "term", "level")], summary, rows[details])
  })
  list2DF(with_text_labels(stack_tables(tables)))
}
