#' Plot a fit
#'
#' `plot()` draws an overview on one page: the marginals, the first six latent terms and, for up to 20,000
#' rows, the calibration. The other functions each give one of its pictures as a ggplot, which follows the
#' current theme and takes further layers and scales. All need the package ggplot2.
#'
#' `plot_marginals()` shows posterior densities, with each prior as a dashed line. A default prior that is
#' for another quantity, as the intercept's is for the predictor at the covariates' means, is not drawn.
#'
#' `plot_term()` shows a latent term on the scale of the predictor, before any numeric `by` or shared scale:
#'
#' | term | picture |
#' |---|---|
#' | a walk, a series, `matern()` on a line | the mean as a curve, with a pointwise band |
#' | a graph term with polygons | a map |
#' | `rw2d()`, `matern()` | an image; a mesh is cut to the data's box and interpolated between vertices |
#' | any other | each level's mean and interval, in order; of over 200, evenly spaced ranks |
#'
#' A term with a `group` is drawn along the part that comes first among maps, curves and levels. It has a
#' panel for each level of the other part, of a factor `by` and of its `effects`. The band of a term without
#' a constraint includes the level that it trades with the intercept; [predict.lgm_fit()] gives their sum.
#'
#' `plot_pit()` shows a histogram of the leave-one-out probability integral transforms of
#' [augment.lgm_fit()], with dashed limits between which each bar of a uniform sample lies with probability
#' `conf.level`. A U shape means that predictions are too narrow, and a hump that they are too wide.
#'
#' @param x,object,fit A fit from [lgm()].
#' @param type Which of the three functions `autoplot()` calls.
#' @param ... For `autoplot()`, passed on to that function. Otherwise it must be empty.
#' @param response With several responses, the name of one. By default all are shown.
#' @param conf.level The probability of intervals and bands.
#' @param terms Fixed effects and hyperparameters, as in the `term` column of [tidy.lgm_fit()]. By default
#'   up to 12, with room for the hyperparameters first.
#' @param term The label of a latent term, which may be left out if there is only one.
#' @param fill The column of [tidy.lgm_fit()] that colours a map or an image, such as `"std.error"`.
#' @param geometry Polygons for a term whose graph has none: `sf` polygons in the order of the term's levels,
#'   or [as_graph()] of polygons, which are then matched as regions are.
#' @param panels The panels to show, by label, such as `c(2001, 2008)`. By default up to 12, evenly spaced.
#' @return A ggplot, whose `data` hold the numbers that it shows. `plot()` gives a named list of them,
#'   invisibly.
#' @examplesIf requireNamespace("ggplot2", quietly = TRUE)
#' fit <- lgm(log(weight) ~ rw2(Time) + (1 | Chick), ChickWeight)
#' plot(fit)
#' plot_term(fit, "rw2(Time)") + ggplot2::labs(x = "Days since hatching")
#' @export
plot.lgm_fit <- function(x, ..., response = NULL, conf.level = 0.95) { # nolint
  reject_dots("plot", ...)
  need_ggplot2()
  responses <- chosen_responses(x, response)
  labels <- utils::head(block_labels(used_blocks(x, responses)), 6L)
  has_pit <- nobs(x, response = response) <= 20000L
  plots <- c(
    list(marginals = unless_empty(plot_marginals(x, response = response))),
    lapply(stats::setNames(nm = labels), plot_term, fit = x, conf.level = conf.level),
    list(pit = if (has_pit) unless_empty(plot_pit(x, response = response, conf.level = conf.level)))
  )
  plots <- plots[lengths(plots) > 0L]
  draw_page(plots)
  invisible(plots)
}

#' @rdname plot.lgm_fit
#' @exportS3Method ggplot2::autoplot
autoplot.lgm_fit <- function(object, type = "marginals", ...) { # nolint: object_name_linter.
  check_option(type, "type", c("marginals", "term", "pit"))
  switch(type, marginals = plot_marginals, term = plot_term, pit = plot_pit)(object, ...)
}

utils::globalVariables(".data")

plot_colours <- c(line = "#1b5e7a", area = "#a9cfdf", contrast = "#b5451b", guide = "grey55")

need_ggplot2 <- function() {
  if (!requireNamespace("ggplot2", quietly = TRUE)) {
    abort("Plots need the package ggplot2: `install.packages(\"ggplot2\")`.", class = "missing_package")
  }
}

unless_empty <- function(plot) tryCatch(plot, lapwing_error_empty_plot = function(e) NULL)

# The latent terms in the predictors of `responses`, whoever owns them.
used_blocks <- function(fit, responses) {
  parts <- unlist(lapply(responses, function(r) c(r$parts, r$expansion_parts)), recursive = FALSE)
  sources <- unlist(lapply(parts, function(part) if (part$kind == "block") part$source))
  fit$model$blocks[sort(unique(sources))]
}

in_order <- function(x) factor(x, unique(x))

evenly_chosen <- function(size, most) round(seq(1, size, length.out = min(size, most)))

shown_of <- function(shown, size, what) if (shown < size) paste(shown, "of", size, what)

# The marginals span the top of the page. The other plots share the rows below, where maps count double.
draw_page <- function(plots) {
  top <- names(plots) == "marginals"
  rest <- seq_len(sum(!top))
  rows <- split(which(!top), ceiling(rest * ceiling(length(rest) / 3) / length(rest)))
  heights <- rep(1, length(rows))
  if (any(top)) {
    rows <- c(list(which(top)), rows)
    heights <- c(0.15 + 0.5 * ceiling(nlevels(plots$marginals$data$quantity) / 4), heights)
  }
  grid::grid.newpage()
  for (r in seq_along(rows)) {
    widths <- vapply(plots[rows[[r]]], function(plot) if (is.null(plot$mapping$fill)) 1 else 2, 0)
    for (k in seq_along(widths)) {
      print(plots[[rows[[r]][k]]], vp = grid::viewport(
        x = sum(widths[1:k]) / sum(widths), y = 1 - sum(heights[1:r]) / sum(heights),
        width = widths[k] / sum(widths), height = heights[r] / sum(heights), just = c("right", "bottom")
      ))
    }
  }
}
