reject_dots <- function(.caller, ...) {
  if (...length() == 0L) return(invisible())
  named <- ...names()[nzchar(...names())]
  if (length(named)) abort("`", .caller, "()` has no argument ", enumerate(backtick(named)), ".")
  abort("`", .caller, "()` was given an argument too many. Name the arguments after the first few.")
}

# As reject_dots(), and shows the lapwing form of other packages' arguments.
reject_fit_dots <- function(.caller, ...) {
  if (...length() == 0L) return(invisible())
  forms <- c(
    E = "Put expected counts in the formula: `y ~ x + offset(log(E))`.",
    Ntrials = "Put the trials in the response: `cbind(y, Ntrials - y) ~ x`.",
    offset = "Put it in the formula: `y ~ x + offset(o)`.",
    control.fixed = "Use `prior = prior_normal(0, 1)` and `prior_intercept`.",
    control.family = "Give priors and links to the family: `family_gaussian(sd = prior_pc_sd(1, 0.01))`.",
    control.inla = "Use `control = lgm_control()`.",
    control.compute = "Criteria need no flag: call `glance()` on the fit.",
    control.predictor = "Predictions need no flag: call `predict()` on the fit.",
    na.action = "Rows with a missing response are predicted, and other incomplete rows are left out."
  )
  known <- intersect(...names(), names(forms))
  if (length(known)) abort("`", .caller, "()` has no argument `", known[1L], "`. ", forms[[known[1L]]])
  reject_dots(.caller, ...)
}

check_option <- function(x, name, options, several = FALSE) {
  if (!is.character(x) || length(x) == 0L || (!several && length(x) > 1L) || anyNA(match(x, options))) {
    quoted <- enumerate(paste0("\"", options, "\""), 10L)
    abort("`", name, "` must be ", if (several) "among " else "one of ", quoted, ".")
  }
}

check_switch <- function(x, name) {
  if (!isTRUE(x) && !isFALSE(x)) abort("`", name, "` must be TRUE or FALSE.")
}

# The lower limit, the median and the upper limit.
interval_probabilities <- function(level, name = "conf.level") {
  check_between(level, name, 0, 1)
  c(1 - level, 1, 1 + level) / 2
}

is_number <- function(x) is.numeric(x) && length(x) == 1L && is.finite(x)

is_whole_number <- function(x, least, most = Inf) is_number(x) && x == round(x) && x >= least && x <= most

# `x` must be one number strictly between the bounds.
check_between <- function(x, name, lower = -Inf, upper = Inf) {
  if (missing(x) || !is_number(x) || x <= lower || x >= upper) {
    limits <- c(if (lower > -Inf) paste(" above", lower), if (upper < Inf) paste(" below", upper))
    abort(backtick(name), " must be one finite number", paste(limits, collapse = " and"), ".")
  }
  as.double(x)
}

check_whole <- function(x, name, least) {
  if (!is_whole_number(x, least)) abort(backtick(name), " must be a whole number, at least ", least, ".")
}

names_or_blank <- function(x) names(x) %||% character(length(x))
