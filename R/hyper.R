# A hyperparameter in (lower, upper). `given` is the user's argument: NULL, a prior, or a number that fixes
# it. `setting` holds what some priors need to know of their owner (see bind_prior), and `owner` names the
# owner in messages. The engine moves `start` if the prior rules it out.
new_hyper <- function(name, given, default, lower = 0, upper = Inf, start = 1, level = NA,
                      setting = list(), owner = NULL) {
  hyper <- list(
    name = name, level = as.character(level), lower = lower, upper = upper, prior = NULL, start = start,
    is_default = is.null(given)
  )
  given <- given %||% default
  what <- function() paste0(backtick(name), if (!is.null(owner)) paste(" of", backtick(owner)))
  if (is_prior(given)) return(bind_prior(hyper, given, setting, what))
  if (!is_number(given)) abort(what(), " must be a prior, such as `prior_pc_sd(1, 0.01)`, or one number.")
  if (!hyper$is_default && (given <= lower || given >= upper)) {
    abort(what(), " must lie strictly between ", lower, " and ", upper, ", not at ", given, ".")
  }
  hyper$start <- as.double(given)
  hyper
}

# The sd of something that typically varies by `scale`. By default it is about exponential with that mean.
sd_hyper <- function(given, scale, name = "sd", start = 0.4 * scale, ...) {
  new_hyper(name, given, prior_pc_sd(3 * scale, 0.05), 0, Inf, start, ...)
}

hyper_task <- function(hyper) {
  task <- hyper[c("lower", "upper", "start")]
  task$prior <- unclass(hyper$prior)
  task
}

is_number <- function(x) is.numeric(x) && length(x) == 1L && is.finite(x)

# `x` must be one number strictly between the bounds.
check_between <- function(x, name, lower = -Inf, upper = Inf) {
  if (missing(x) || !is_number(x) || x <= lower || x >= upper) {
    limits <- c(if (lower > -Inf) paste(" above", lower), if (upper < Inf) paste(" below", upper))
    abort(backtick(name), " must be one finite number", paste(limits, collapse = " and"), ".")
  }
  as.double(x)
}

check_whole <- function(x, name, least) {
  if (!is_number(x) || x != round(x) || x < least) {
    abort(backtick(name), " must be a whole number, at least ", least, ".")
  }
}
