#' @rdname plot.lgm_fit
#' @export
plot_pit <- function(fit, ..., response = NULL, conf.level = 0.95) { # nolint
  reject_dots("plot_pit", ...)
  need_ggplot2()
  limits <- interval_probabilities(conf.level)[-2L]
  bars <- do.call(rbind, unname(lapply(chosen_responses(fit, response), pit_bars, fit, limits)))
  if (is.null(bars)) abort("A PIT needs the `cdf` of `family_custom()`.", class = "empty_plot")
  bars$response <- in_order(bars$response)
  ggplot2::ggplot(bars, ggplot2::aes(xmin = .data$from, xmax = .data$to)) +
    ggplot2::geom_rect(
      ggplot2::aes(ymin = 0, ymax = .data$density),
      fill = plot_colours[["area"]], colour = plot_colours[["line"]], linewidth = 0.2
    ) +
    lapply(c("low", "high"), function(limit) {
      ggplot2::geom_hline(
        ggplot2::aes(yintercept = .data[[limit]]), bars[bars$from == 0, ],
        colour = plot_colours[["contrast"]], linetype = "dashed"
      )
    }) +
    ggplot2::scale_x_continuous(breaks = 0:2 / 2, labels = as.character) +
    ggplot2::labs(x = "leave-one-out PIT", y = "density") +
    if (length(fit$model$responses) > 1L) ggplot2::facet_wrap("response")
}

# Each bar's density, and its binomial limits if the transforms are uniform.
pit_bars <- function(response, fit, limits) {
  scores <- pointwise_criteria(fit, response, pit = TRUE)
  pit <- stats::na.omit(randomised_pit(scores, scores$uniform))
  size <- length(pit)
  if (size == 0L) return(NULL)
  bins <- min(max(size %/% 15L, 4L), 20L)
  ends <- 0:bins / bins
  band <- stats::qbinom(limits, size, 1 / bins) * bins / size
  data.frame(
    response = response$name %||% "", from = ends[-bins - 1L], to = ends[-1L],
    density = tabulate(findInterval(pit, ends, all.inside = TRUE), bins) * bins / size,
    low = band[1L], high = band[2L]
  )
}
