#' Parametric survival times
#'
#' The response is a [survival::Surv()] with right, left or interval censoring, or with start and
#' stop times for delayed entry and covariates that change. Plain positive numbers are times
#' that were all observed.
#'
#' | family | model | a larger \eqn{\eta} means |
#' |---|---|---|
#' | exponential | hazard \eqn{e^\eta} | an earlier event |
#' | Weibull | hazard \eqn{\mathrm{shape} \cdot t^{\mathrm{shape} - 1} e^\eta} | an earlier event |
#' | lognormal | \eqn{\log t \sim N(\eta, \mathrm{sd}^2)} | a later event |
#' | log-logistic | survival \eqn{1 / (1 + (t / e^\eta)^{\mathrm{shape}})} | a later event |
#'
#' The `scale` of `survival::survreg()` is `sd`, or 1 / `shape`. Its lognormal and log-logistic
#' coefficients are these; its exponential and Weibull ones are these times -1 / `shape`.
#'
#' A change in the unit of time moves the Weibull intercept by a multiple of `shape`, so choose a
#' unit in which typical times are near 1: the intercept is then better determined and more easily read.
#' @param shape A prior or a number. The default is `prior_lognormal(0, 1)`.
#' @param sd A prior or a number. The default is `prior_pc_sd(3 * sd(log(t)), 0.05)`.
#' @inherit family_gaussian return
#' @seealso [family_cox()], [families]
#' @export
#' @examplesIf requireNamespace("survival", quietly = TRUE)
#' lgm(survival::Surv(time / 365, status) ~ age + sex, survival::lung, family_weibull())
#' lgm(Volume ~ log(Girth), trees, family_lognormal())
family_weibull <- function(shape = NULL) {
  new_family("weibull", bind_survival, "log", hypers = list(shape = shape))
}

#' @rdname family_weibull
#' @export
family_exponential <- function() new_family("exponential", bind_survival, "log")

#' @rdname family_weibull
#' @export
family_lognormal <- function(sd = NULL) new_family("lognormal", bind_survival, "log", hypers = list(sd = sd))

#' @rdname family_weibull
#' @export
family_loglogistic <- function(shape = NULL) {
  new_family("loglogistic", bind_survival, "log", hypers = list(shape = shape))
}

# Any response as `time`, `status`, `upper` and `entry`. The status is coded as in an interval Surv():
# 0 after `time`, 1 at it, 2 before it, 3 between it and `upper`.
survival_times <- function(family, response) {
  type <- if (inherits(response$y, "Surv")) attr(response$y, "type") else "plain"
  column <- function(k) replace(as.double(unclass(response$y)[, k]), response$missing, NA)
  none <- numeric(length(response$missing))
  times <- switch(type,
    plain = list(time = numeric_response(family, response), status = none + 1, upper = none, entry = none),
    right = list(time = column(1), status = column(2), upper = none, entry = none),
    left = list(time = column(1), status = 2 - column(2), upper = none, entry = none),
    interval = list(time = column(1), status = column(3), upper = column(2), entry = none),
    counting = list(time = column(2), status = column(3), upper = none, entry = fill_missing(column(1), 0)),
    abort(response_of(family), " has several kinds of event. Give each its own response, as `status == k`.")
  )
  times$status[which(times$status == 3 & times$upper == Inf)] <- 0
  times$status[which(times$status == 3 & times$upper == times$time)] <- 1
  from_zero <- which(times$status == 3 & times$time == 0)
  times$time[from_zero] <- times$upper[from_zero]
  times$status[from_zero] <- 2
  times$upper[which(times$status != 3)] <- 0
  refuse_responses(
    response, times$time <= 0 | times$time == Inf | times$entry < 0,
    response_of(family), " must be positive and finite."
  )
  times
}

bind_survival <- function(family, response) {
  times <- survival_times(family, response)
  log_time <- log(without_missing(times$time))
  spread <- spread_of(log_time)
  shape <- function(sd_at_shape_1) {
    own_hyper(family, "shape", prior_lognormal(0, 1), start_within(sd_at_shape_1 / spread, 0.1, 20))
  }
  hypers <- switch(family$name,
    exponential = list(),
    weibull = list(shape(pi / sqrt(6))),
    loglogistic = list(shape(pi / sqrt(3))),
    lognormal = list(own_sd(family, spread))
  )
  centre <- switch(family$name,
    exponential = log_event_rate(times, 1),
    weibull = log_event_rate(times, hypers[[1]]$start),
    mean(log_time)
  )
  # A Weibull intercept moves by the shape times the log of the unit of time.
  has_free_shape <- family$name == "weibull" && !is.null(hypers[[1]]$prior)
  list(columns = times, hypers = hypers, centre = centre, centre_sd = if (has_free_shape) 3 * mean(log_time))
}

# The intercept that fits a Weibull hazard of this shape, without covariates.
log_event_rate <- function(times, shape) {
  unit <- max(times$time, 0, na.rm = TRUE)
  exposure <- sum((times$time / unit)^shape - (times$entry / unit)^shape, na.rm = TRUE)
  log(max(sum(times$status > 0, na.rm = TRUE), 0.5) / exposure) - shape * log(unit)
}
