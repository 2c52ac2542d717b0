#' One marginal distribution
#'
#' `marginal()` takes one quantity's posterior from a fit. The other functions give its density,
#' distribution function, quantiles, random draws, the expectation of a function, the marginal of a
#' monotone transformation, and the shortest interval of a given probability, which for a marginal with one
#' mode is that of highest density.
#' @param fit A fit from [lgm()].
#' @param term A row of [tidy.lgm_fit()], as `term` or `term[level]`. Or the named weights of a linear
#'   combination, as in [lgm_contrast()].
#' @param marginal A result of `marginal()` or `tmarginal()`.
#' @param x,q Values of the quantity.
#' @param p Probabilities.
#' @param n The number of draws.
#' @param f A vectorised function. For `tmarginal()` it must be strictly monotone.
#' @param level The probability of the interval.
#' @return `marginal()` and `tmarginal()` give an `lgm_marginal`, and the others numbers.
#' @examples
#' fit <- lgm(weight ~ Time + (1 | Chick), ChickWeight)
#' sd <- marginal(fit, "iid(Chick).sd")
#' 1 - pmarginal(30, sd)
#' variance <- tmarginal(function(x) x^2, sd)
#' variance
#' hpdmarginal(variance)
#' @export
marginal <- function(fit, term) {
  check_fit(fit)
  if (is.numeric(term) && is.null(dim(term))) {
    posterior <- combination_marginals(fit, list(as_weights(term)))
    return(target_marginal(posterior, posterior$targets))
  }
  hypers <- hyper_quantities(fit)
  layout <- design_layout(fit$model)
  latent <- stack_tables(list(fixed_quantities(fit, layout), random_quantities(fit, layout)))
  labels <- list(hyper = row_labels(hypers), latent = row_labels(latent))
  check_option(term, "term", unlist(labels))
  if (term %in% labels$hyper) return(new_marginal(hypers$marginal[[match(term, labels$hyper)]]))
  target_marginal(fit$posterior, latent$target[match(term, labels$latent)])
}

target_marginal <- function(posterior, target) {
  new_marginal(engine("density", list(marginals = posterior$marginals, targets = target, points = 201L), 1L))
}

# Values `x` with their `density` and the normal `score` of their distribution function. Values are smooth
# and nearly linear in the score, so they interpolate well.
new_marginal <- function(grid) {
  score <- stats::qnorm(pmin(pmax(grid$cdf, 0), 1))
  rises <- function(x) c(TRUE, x[-1L] > cummax(x)[-length(x)])
  kept <- which(abs(score) < 6 & grid$density > 0 & rises(score) & rises(grid$x))
  if (length(kept) < 3L) abort("The quantity has no spread: it is ", format(grid$x[1L]), ".")
  structure(list(x = grid$x[kept], density = grid$density[kept], score = score[kept]), class = "lgm_marginal")
}

check_marginal <- function(marginal, values = 0, name = "x") {
  if (!inherits(marginal, "lgm_marginal")) abort("`marginal` must come from `marginal()`.")
  if (!is.numeric(values)) abort("`", name, "` must be numeric.")
}

# A spline through (from, to), which beyond the ends has the values `outside`.
interpolate <- function(from, to, at, outside = range(to), method = "hyman") {
  values <- rep(NA_real_, length(at))
  known <- !is.na(at)
  values[known] <- stats::splinefun(from, to, method)(pmin(pmax(at[known], from[1L]), max(from)))
  values[which(at < from[1L])] <- outside[1L]
  replace(values, which(at > max(from)), outside[2L])
}

#' @rdname marginal
#' @export
dmarginal <- function(x, marginal) {
  check_marginal(marginal, x)
  score <- interpolate(marginal$x, marginal$score, x, c(-Inf, Inf))
  exp(interpolate(marginal$score, log(marginal$density), score, c(-Inf, -Inf), "fmm"))
}

#' @rdname marginal
#' @export
pmarginal <- function(q, marginal) {
  check_marginal(marginal, q, "q")
  stats::pnorm(interpolate(marginal$x, marginal$score, q, c(-Inf, Inf)))
}

#' @rdname marginal
#' @export
qmarginal <- function(p, marginal) {
  check_marginal(marginal, p, "p")
  if (any(p < 0 | p > 1, na.rm = TRUE)) abort("`p` must be from 0 to 1.")
  interpolate(marginal$score, marginal$x, stats::qnorm(p))
}

#' @rdname marginal
#' @export
rmarginal <- function(n, marginal) {
  if (!is_number(n) || n < 0) abort("`n` must be a number of draws.")
  qmarginal(stats::runif(n), marginal)
}

#' @rdname marginal
#' @export
emarginal <- function(f, marginal) {
  check_marginal(marginal)
  scores <- seq(-6, 6, by = 0.005)
  values <- apply_function(f, interpolate(marginal$score, marginal$x, scores))
  stats::weighted.mean(values, stats::dnorm(scores))
}

apply_function <- function(f, x) {
  values <- if (is.function(f)) f(x)
  if (!(is.numeric(values) || is.logical(values)) || length(values) != length(x)) {
    abort("`f` must be a function that gives one number for each value of its argument.")
  }
  as.double(values)
}

#' @rdname marginal
#' @export
tmarginal <- function(f, marginal) {
  check_marginal(marginal)
  x <- marginal$x
  y <- apply_function(f, x)
  if (!all(is.finite(y)) || y[1L] == y[length(y)] || !(all(diff(y) >= 0) || all(diff(y) <= 0))) {
    abort(
      "`f` must be finite and strictly monotone over the marginal. For other functions use `lgm_derive()`."
    )
  }
  below <- x - 1e-3 * c(0, diff(x))
  above <- x + 1e-3 * c(diff(x), 0)
  slope <- abs(apply_function(f, above) - apply_function(f, below)) / (above - below)
  direction <- sign(y[length(y)] - y[1L])
  ranking <- order(direction * x)
  density <- ifelse(slope > 0, marginal$density / slope, 0)
  new_marginal(
    lapply(list(x = y, density = density, cdf = stats::pnorm(direction * marginal$score)), `[`, ranking)
  )
}

#' @rdname marginal
#' @export
hpdmarginal <- function(marginal, level = 0.95) {
  check_between(level, "level", 0, 1)
  limits <- function(below) qmarginal(pmin(below + c(0, level), 1), marginal)
  best <- stats::optimize(function(below) diff(limits(below)), c(0, 1 - level), tol = 1e-7)$minimum
  stats::setNames(limits(best), c("low", "high"))
}

#' @export
print.lgm_marginal <- function(x, ...) {
  mean <- emarginal(identity, x)
  sd <- sqrt(emarginal(function(x) (x - mean)^2, x))
  quantiles <- stats::setNames(qmarginal(c(0.025, 0.5, 0.975), x), c("2.5%", "50%", "97.5%"))
  print(c(mean = mean, sd = sd, quantiles), ...)
  invisible(x)
}
