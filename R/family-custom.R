#' A family of your own
#'
#' Any likelihood in which each row depends on one predictor. Its functions are called with whole
#' vectors, on R's thread, and with the hyperparameters by name. Derivatives come from differences
#' whose step adapts to each row, so the log density should be smooth in `eta` and finite for any
#' `eta`. A fit is slower than with a built-in family.
#' @param log_density `function(y, eta, ...)`: the log density of each `y`, or of each of its rows if
#'   the response is a matrix.
#' @param ... The hyperparameters, each a named prior or number. One ranges over its prior's support,
#'   from 0 to 1 for [prior_beta()].
#' @param lower,upper Named vectors of narrower bounds for the hyperparameters.
#' @param link A link that [make.link()] knows. It gives starting values and the scale of the default
#'   priors; `log_density` still receives the predictor itself.
#' @param mean `function(eta, ...)`: the mean response. By default it is the inverse link.
#' @param cdf `function(y, eta, ...)`: the distribution function, needed for calibration checks.
#' @param quantile `function(p, eta, ...)`: the quantile function, needed to simulate responses.
#' @param discrete Whether the response takes whole numbers only.
#' @param log_concave Whether `log_density` is certainly concave in `eta`.
#' @param name The family's label in results.
#' @inherit family_gaussian return seealso
#' @export
#' @examples
#' logistic <- family_custom(
#'   function(y, eta, scale) dlogis(y, eta, scale, log = TRUE),
#'   scale = prior_pc_sd(30, 0.01), log_concave = TRUE, name = "logistic"
#' )
#' lgm(dist ~ speed, cars, logistic)
family_custom <- function(log_density, ..., lower = NULL, upper = NULL, link = "identity", mean = NULL,
                          cdf = NULL, quantile = NULL, discrete = FALSE, log_concave = FALSE,
                          name = "custom") {
  hypers <- list(...)
  if (length(unique(setdiff(names(hypers), ""))) < length(hypers)) {
    abort("Each hyperparameter of `family_custom()` needs a name of its own.")
  }
  if (missing(log_density) || is.null(log_density)) abort("`log_density` must be a function.")
  functions <- list(log_density = log_density, mean = mean, cdf = cdf, quantile = quantile)
  functions <- lapply(Filter(Negate(is.null), functions), detach_function)
  for (role in names(functions)) check_custom_function(functions[[role]], role, names(hypers))
  check_custom_bounds(c(lower, upper), names(hypers))
  if (!is.character(name) || length(name) != 1L) abort("`name` must be one string.")
  new_family(name, bind_custom, c("identity", "log", probability_links, "cauchit", "sqrt"), link, hypers,
    functions = functions, lower = as.list(lower), upper = as.list(upper), discrete = isTRUE(discrete),
    log_concave = isTRUE(log_concave)
  )
}

check_custom_bounds <- function(bounds, hypers) {
  are_named <- sum(names(bounds) %in% hypers) == length(bounds)
  if (!is.null(bounds) && (!is.numeric(bounds) || anyNA(bounds) || !are_named)) {
    abort("`lower` and `upper` must be numbers named after the hyperparameters.")
  }
}

check_custom_function <- function(f, role, hypers) {
  if (!is.function(f)) abort(backtick(role), " must be a function.")
  arguments <- names(formals(args(f)))
  unknown <- setdiff(hypers, arguments)
  if (length(unknown) && !"..." %in% arguments) {
    abort(backtick(role), " has no argument for the hyperparameter ", enumerate(backtick(unknown)), ".")
  }
}

bind_custom <- function(family, response) {
  y <- response$y
  columns <- lapply(seq_len(NCOL(y)), function(k) {
    if (is.matrix(y)) response$y <- unclass(y)[, k]
    replace(numeric_response(family, response), response$missing, NA)
  })
  starts <- custom_starts(family, columns)
  seen <- without_missing(starts)
  scale <- if (family$link == "identity") spread_of(seen, abs(seen[1])) else 1
  hypers <- lapply(names(family$hypers), custom_hyper, family)
  each <- function(f) vapply(hypers, f, 0)
  task <- list(
    kind = "custom", scale = scale, discrete = family$discrete, log_concave = family$log_concave,
    lower = each(function(hyper) hyper$lower), upper = each(function(hyper) hyper$upper),
    spread = each(function(hyper) if (is.null(hyper$prior)) 1 else diff(prior_quantile(hyper, c(0.4, 0.6))))
  )
  functions <- family$functions
  functions$mean <- functions$mean %||% ignoring_hypers(stats::make.link(family$link)$linkinv)
  callbacks <- Map(custom_callback, functions, names(functions), list(names(family$hypers)))
  list(
    columns = c(columns, list(starts)), hypers = hypers, task = c(task, callbacks), centre = mean(seen),
    scale = scale
  )
}

ignoring_hypers <- function(f) {
  force(f)
  function(.eta, ...) f(.eta)
}

# The link of each response, or of their mean where that is not finite.
custom_starts <- function(family, columns) {
  y <- columns[[1]]
  link <- function(mean) suppressWarnings(apply_link(family, mean))
  in_range <- function(y) if (family$link %in% c(probability_links, "cauchit")) pmin(pmax(y, 0.1), 0.9) else y
  starts <- link(in_range(y))
  overall <- link(in_range(mean(y, na.rm = TRUE)))
  replace(starts, !is.na(y) & !is.finite(starts), if (is.finite(overall)) overall else 0)
}

custom_hyper <- function(name, family) {
  given <- family$hypers[[name]]
  range <- implied_range(given)
  range <- c(family$lower[[name]] %||% range[1], family$upper[[name]] %||% range[2])
  hyper <- own_hyper(family, name, default = NULL, start = 0, range[1], range[2])
  if (is_prior(given)) hyper$start <- prior_quantile(hyper, 0.5)
  hyper
}

# The engine calls back with the hyperparameters, the predictor, and the response's columns or probabilities.
custom_callback <- function(f, role, names) {
  force(list(f, role, names))
  function(parameters, eta, ...) {
    first <- if (...length() > 1L) list(cbind(...)) else list(...)
    values <- do.call(f, c(first, list(eta), stats::setNames(as.list(parameters), names)))
    if (!is.numeric(values) || length(values) != length(eta)) {
      abort(backtick(role), " of `family_custom()` must return one number for each value of `eta`.")
    }
    values
  }
}
