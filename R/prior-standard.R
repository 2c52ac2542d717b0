#' Priors from standard distributions
#'
#' Every hyperparameter is an argument of the term or family that owns it. It takes a prior, or a number that
#' fixes it. A prior is truncated to its parameter's range and normalised there, so `prior_normal(0, 1)` on an
#' sd is half-normal.
#'
#' | prior | density of the parameter \eqn{x} |
#' |---|---|
#' | `prior_normal()` | \eqn{N(\mathrm{mean}, \mathrm{sd}^2)}; also the prior of fixed effects |
#' | `prior_student_t()` | \eqn{(x - \mathrm{location}) / \mathrm{scale}} is \eqn{t_{\mathrm{df}}} |
#' | `prior_gamma()` | \eqn{\propto x^{\mathrm{shape} - 1} e^{-\mathrm{rate}\,x}} |
#' | `prior_lognormal()` | \eqn{\log x} is \eqn{N(\mathrm{meanlog}, \mathrm{sdlog}^2)} |
#' | `prior_gamma_precision()` | \eqn{1 / x^2} is gamma, for an sd |
#' | `prior_beta()` | beta, stretched over the range: on \eqn{(x + 1) / 2} for a correlation |
#' | `prior_lkj()` | \eqn{\propto |R|^{\mathrm{eta} - 1}} for a correlation matrix \eqn{R} |
#'
#' @param mean,sd,df,location,scale,shape,rate,meanlog,sdlog,a,b,eta The distribution's parameters.
#' @return An object of class `lgm_prior`.
#' @family priors
#' @examples
#' prior_normal(0, 10)
#' lgm(extra ~ group + iid(ID, sd = prior_student_t(3, 0, 2)), sleep)
#' @export
prior_normal <- function(mean = 0, sd = 1) {
  new_prior("normal",
    mean = check_between(mean, "mean"), sd = check_between(sd, "sd", 0), support = c(-Inf, Inf)
  )
}

#' @rdname prior_normal
#' @export
prior_student_t <- function(df, location = 0, scale = 1) {
  new_prior("student_t",
    df = check_between(df, "df", 0), location = check_between(location, "location"),
    scale = check_between(scale, "scale", 0), support = c(-Inf, Inf)
  )
}

#' @rdname prior_normal
#' @export
prior_gamma <- function(shape, rate) {
  new_prior("gamma", shape = check_between(shape, "shape", 0), rate = check_between(rate, "rate", 0))
}

#' @rdname prior_normal
#' @export
prior_lognormal <- function(meanlog = 0, sdlog = 1) {
  new_prior("lognormal",
    meanlog = check_between(meanlog, "meanlog"), sdlog = check_between(sdlog, "sdlog", 0)
  )
}

#' @rdname prior_normal
#' @export
prior_gamma_precision <- function(shape, rate) {
  prior <- prior_gamma(shape, rate)
  prior$kind <- "gamma_precision"
  prior
}

#' @rdname prior_normal
#' @export
prior_beta <- function(a, b) {
  new_prior("beta", a = check_between(a, "a", 0), b = check_between(b, "b", 0), support = c(-Inf, Inf))
}

#' @rdname prior_normal
#' @export
prior_lkj <- function(eta = 1) {
  new_prior("lkj", eta = check_between(eta, "eta", 0), support = c(-Inf, Inf))
}
