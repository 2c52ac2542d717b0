# A prior is its kind and its arguments. Densities are the engine's (engine/src/prior); R holds only the
# distribution functions, for truncation and draws.
new_prior <- function(kind, ..., support = c(0, Inf)) {
  arguments <- list(...)
  prior <- c(list(kind = kind, support = support, shown = names(arguments)), arguments)
  class(prior) <- "lgm_prior"
  prior
}

is_prior <- function(x) inherits(x, "lgm_prior")

#' @export
format.lgm_prior <- function(x, ...) {
  shown <- Filter(is.numeric, unclass(x)[x$shown])
  values <- vapply(shown, format, "", digits = 3)
  paste0("prior_", x$kind, "(", paste(names(shown), values, sep = " = ", collapse = ", "), ")")
}

#' @export
print.lgm_prior <- function(x, ...) {
  cat(format(x), "\n", sep = "")
  invisible(x)
}

# Gives `hyper` the prior, with the constants that depend on the parameter: the range that the two share,
# and the prior's mass there. `setting` may hold `dimension` (of a range's space), `lkj_shift` (of a
# partial correlation) and `mixing_distance` (a function, see R/prior-pc.R).
bind_prior <- function(hyper, prior, setting, what) {
  refuse <- function(...) abort("`prior_", prior$kind, "()` cannot serve ", what(), ": ", ..., ".")
  bounds <- c(max(hyper$lower, prior$support[1]), min(hyper$upper, prior$support[2]))
  if (prior$kind == "custom") bounds <- custom_prior_support(prior, bounds)
  if (bounds[1] >= bounds[2]) refuse("it has no mass between ", hyper$lower, " and ", hyper$upper)
  if (prior$kind %in% c("lkj", "pc_cor") && any(bounds != c(-1, 1))) refuse("it is for correlations")
  switch(prior$kind,
    beta = if (!all(is.finite(bounds))) refuse("it is for parameters with two bounds"),
    lkj = prior$a <- prior$b <- prior$eta + (setting$lkj_shift %||% 0),
    pc_range = prior <- bind_pc_range(prior, setting$dimension %||% 2),
    pc_mixing = {
      if (is.null(setting$mixing_distance)) refuse("it is for the `phi` of `bym2()`")
      prior <- bind_pc_mixing(prior, setting$mixing_distance())
    }
  )
  mass <- if (prior$kind == "custom") custom_prior_mass(prior, bounds) else diff(prior_cdf(prior, bounds))
  if (!(mass > 1e-12)) refuse("it has almost no mass between ", bounds[1], " and ", bounds[2])
  prior$log_mass <- log(mass)
  hyper[c("lower", "upper", "prior")] <- list(bounds[1], bounds[2], prior)
  hyper
}

# At the two bounds. The kinds that are left out fill their parameter's range.
prior_cdf <- function(prior, bounds) {
  switch(prior$kind,
    normal = stats::pnorm(bounds, prior$mean, prior$sd),
    student_t = stats::pt((bounds - prior$location) / prior$scale, prior$df),
    gamma = stats::pgamma(bounds, prior$shape, prior$rate),
    lognormal = stats::plnorm(bounds, prior$meanlog, prior$sdlog),
    gamma_precision = stats::pgamma(bounds^-2, prior$shape, prior$rate, lower.tail = FALSE),
    pc_sd = stats::pexp(bounds, prior$rate),
    pc_range = exp(-prior$rate * bounds^-prior$power),
    c(0, 1)
  )
}

prior_quantile <- function(hyper, p) {
  prior <- hyper$prior
  ends <- prior_cdf(prior, c(hyper$lower, hyper$upper))
  p <- ends[1] + p * diff(ends)
  switch(prior$kind,
    normal = stats::qnorm(p, prior$mean, prior$sd),
    student_t = prior$location + prior$scale * stats::qt(p, prior$df),
    gamma = stats::qgamma(p, prior$shape, prior$rate),
    lognormal = stats::qlnorm(p, prior$meanlog, prior$sdlog),
    gamma_precision = stats::qgamma(p, prior$shape, prior$rate, lower.tail = FALSE)^-0.5,
    pc_sd = stats::qexp(p, prior$rate),
    pc_range = (-log(p) / prior$rate)^(-1 / prior$power),
    beta = ,
    lkj = hyper$lower + (hyper$upper - hyper$lower) * stats::qbeta(p, prior$a, prior$b),
    tabulated_quantile(hyper, p)
  )
}

# Inverts the density on a fine grid of the engine's unbounded scale.
tabulated_quantile <- function(hyper, p) {
  table <- engine("prior_table", list(hyper = hyper_task(hyper), points = 8001L), threads = 1L)
  density <- exp(table$log_density - max(table$log_density))
  cdf <- cumsum(c(0, density[-1] + density[-length(density)]))
  stats::approx(cdf / max(cdf), table$x, p, ties = "ordered")$y
}

prior_log_density <- function(hyper, x) {
  engine("prior_density", list(hyper = hyper_task(hyper), x = as.double(x)), threads = 1L)
}

prior_draws <- function(hyper, n) {
  if (is.null(hyper$prior)) rep(hyper$start, n) else prior_quantile(hyper, stats::runif(n))
}
