#' Default priors
#'
#' The defaults are weakly informative and follow the data's units: a change of unit or origin in a
#' covariate, a coordinate or a Gaussian response changes the posterior by that unit alone.
#' [prior_summary()] shows those of a fit.
#'
#' Below, \eqn{s} is the scale of the predictor: the response's standard deviation under an identity link,
#' and otherwise 1. \eqn{m} is the link of a typical response, less the mean offset.
#'
#' @section Fixed effects:
#' | quantity | default |
#' |---|---|
#' | the predictor at the covariates' means | \eqn{N(m, (10 s)^2)} |
#' | the other coefficients | \eqn{N(0, (5 s)^2 C^{-1})}, with \eqn{C} their columns' covariance |
#' | the coefficient of an aliased column \eqn{x} | \eqn{N(0, (5 s / sd(x))^2)} |
#' | over 50 mostly-zero columns | \eqn{N(0, (10 s / a)^2)}, with \eqn{a} the size of their nonzero values |
#'
#' For one covariate, or uncorrelated ones, a slope's prior is \eqn{N(0, (5 s / sd(x))^2)}. The joint form is
#' Zellner's g-prior. Under it the fit does not depend on the contrasts of a factor, or on the origin of a
#' covariate that is squared or in an interaction, and it keeps the posterior finite under separation.
#'
#' Means and covariances are those of the rows with an observed response. With more columns than rows,
#' \eqn{C} is replaced by its diagonal. Where no combination of the columns is constant, \eqn{s} is
#' replaced by \eqn{\sqrt{s^2 + m^2}}{sqrt(s^2 + m^2)}. A mostly-zero column is nonzero in under a tenth of
#' the rows, as for a factor with many levels, and is held at zero rather than at its mean.
#'
#' A Weibull intercept moves by `shape` times the log of the unit of time. So that its prior does not hold the
#' shape back in any unit, the variance at the covariates' means grows by 9 times the squared mean log time.
#'
#' @section Hyperparameters:
#' | owner | argument | default |
#' |---|---|---|
#' | latent terms | `sd` | `prior_pc_sd(3 * s, 0.05)`, per unit of a slope or `by`: see [lgm_terms] |
#' | terms with `effects` | `cor` | `prior_lkj(1)` |
#' | `ar1()`, `ar()` | `rho`, the first `pacf` | uniform |
#' | `ar()` | further `pacf` | `prior_pc_cor(0.5, 0.5)` |
#' | `bym2()` | `phi` | `prior_pc_mixing()` |
#' | `leroux()`, `car()` | `lambda`, `rho` | uniform |
#' | `matern()` | `range` | `prior_pc_range(extent / 20, 0.05)` |
#' | `ou()` | `range` | `prior_pc_range(gap / 10, 0.05)`, for the typical gap between times |
#' | `shared()` | `scale` | fixed at 1 |
#' | Gaussian, Student t, lognormal | `sd` | `prior_pc_sd(3 * sd(y), 0.05)`; the lognormal's uses `log(y)` |
#' | Student t | `df` | `prior_gamma(2, 0.1)`, above 2 |
#' | negative binomial | `size` | `prior_lognormal(1, 2)` |
#' | beta, beta-binomial | `precision` | `prior_lognormal(2, 2)` |
#' | gamma | `shape` | `prior_lognormal(1, 2.5)` |
#' | Weibull, log-logistic | `shape` | `prior_lognormal(0, 1)` |
#' | Tweedie | `power` | `prior_beta(2, 2)`, between 1 and 2 |
#' | Tweedie | `dispersion` | `prior_lognormal(log(mean(y)) / 2, 3)` |
#' | ordinal | `gap` | `prior_gamma(1.5, 0.5)` |
#' | counts | `zero_inflation` | fixed at 0 |
#' | hurdle | the probability of a zero | uniform |
#'
#' @name default_priors
NULL
