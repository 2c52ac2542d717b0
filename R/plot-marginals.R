#' @rdname plot.lgm_fit
#' @export
plot_marginals <- function(fit, terms = NULL, ..., response = NULL) {
  reject_dots("plot_marginals", ...)
  need_ggplot2()
  responses <- chosen_responses(fit, response)
  priors <- prior_densities(fit, responses)
  size <- length(priors$term)
  if (size == 0L) abort("The fit has no fixed effect or free hyperparameter to plot.", class = "empty_plot")
  if (is.null(terms)) {
    shown <- sort(utils::head(order(priors$effect != "hyper"), 12L))
  } else {
    check_option(terms, "terms", unique(priors$term), several = TRUE)
    shown <- order(match(priors$term, terms), na.last = NA)
  }
  labels <- row_labels(priors)[shown]
  curves <- marginals(fit, unique(priors$term[shown]))
  curves$quantity <- factor(row_labels(curves), labels)
  curves <- do.call(rbind, unname(Map(with_prior, split(curves, curves$quantity), priors$density[shown])))
  ggplot2::ggplot(curves, ggplot2::aes(.data$x, .data$density)) +
    ggplot2::geom_area(
      stat = "identity", position = "identity", fill = plot_colours[["area"]], colour = plot_colours[["line"]]
    ) +
    ggplot2::geom_line(
      ggplot2::aes(y = .data$prior), colour = plot_colours[["contrast"]], linetype = "dashed", na.rm = TRUE
    ) +
    ggplot2::facet_wrap(
      "quantity", scales = "free", nrow = ceiling(length(shown) / 4), labeller = wrap_at_dots
    ) +
    ggplot2::scale_x_continuous(n.breaks = 4L, guide = ggplot2::guide_axis(check.overlap = TRUE)) +
    ggplot2::scale_y_continuous(breaks = NULL) +
    ggplot2::theme(panel.spacing.x = grid::unit(1.2, "lines")) +
    ggplot2::labs(
      x = "posterior density, with the prior dashed", y = NULL,
      caption = if (is.null(terms)) shown_of(length(shown), size, "quantities")
    )
}

# Each quantity of `responses`, with its prior `density` as a function, or NULL if that is for another one.
prior_densities <- function(fit, responses) {
  fixed <- lapply(responses, function(response) {
    priors <- response$fixed$priors
    density <- Map(function(mean, sd) function(x) stats::dnorm(x, mean, sd), priors$mean, priors$sd)
    density[is_prior_centred(response)] <- list(NULL)
    list(rows = new_quantities("fixed", coefficient_names(response), NA_character_), density = density)
  })
  free <- free_hypers(fit)
  reported <- hyper_quantities(fit)
  used <- unlist(lapply(used_blocks(fit, responses), `[[`, "hyper_index"))
  is_own <- Reduce(`|`, lapply(responses, function(r) startsWith(reported$term, r$prefix %||% "")))
  kept <- is_own | free %in% used
  hypers <- list(
    rows = lapply(reported[c("effect", "term", "level")], `[`, kept),
    density = Map(free[kept], reported$marginal[kept], f = function(k, marginal) {
      is_derived <- !identical(marginal, fit$posterior$hypers[[k]])
      if (!is_derived) function(x) exp(prior_log_density(fit$model$hypers[[k]], x))
    })
  )
  all <- c(unname(fixed), list(hypers))
  c(stack_tables(lapply(all, `[[`, "rows")), list(density = do.call(c, lapply(all, `[[`, "density"))))
}

# Far tails, and a prior that towers over the posterior, would flatten the picture.
with_prior <- function(curve, density) {
  mass <- cumsum(c(0, diff(curve$x) * curve$density[-1L]))
  curve <- curve[abs(mass / max(mass) - 0.5) <= 0.4985, ]
  prior <- if (is.null(density)) NA_real_ else density(curve$x)
  curve$prior <- ifelse(prior > 2 * max(curve$density), NA_real_, prior)
  curve
}

# A long label breaks before its levels, or else after its last dot.
wrap_at_dots <- function(labels) {
  lapply(labels, function(label) {
    label <- as.character(label)
    broken <- ifelse(endsWith(label, "]"), sub("[[]", "\n[", label), sub("(.*[.])", "\\1\n", label))
    ifelse(nchar(label) > 20L, broken, label)
  })
}
