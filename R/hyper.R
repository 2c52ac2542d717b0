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
sd_hyper <- function(given, scale, start, ...) {
  new_hyper("sd", given, prior_pc_sd(3 * scale, 0.05), 0, Inf, start, ...)
}

hyper_task <- function(hyper) {
  task <- hyper[c("lower", "upper", "start")]
  task$prior <- unclass(hyper$prior)
  task$ceiling <- hyper$ceiling
  task
}

# The range of a user's own hyperparameter, for the priors that fill whatever range they are given.
implied_range <- function(given) {
  kind <- if (is_prior(given)) given$kind else "fixed"
  switch(kind, beta = c(0, 1), lkj = , pc_cor = c(-1, 1), c(-Inf, Inf))
}
