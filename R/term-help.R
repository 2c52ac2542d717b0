#' Arguments that every latent term takes
#'
#' Terms such as [iid()], [rw2()] and [bym2()] are recognised inside the formula of [lgm()]. They are not
#' exported, so they mask nothing. Indices, `by` and the variables of `effects` come from the data; all other
#' arguments come from the formula's environment. Only indices are positional.
#'
#' @section Arguments:
#' \describe{
#' \item{`name`}{The term's label in results. By default it is the call with its indices alone, followed by
#'   any `by` or lone slope: `besag(region):x`.}
#' \item{`by`}{A numeric variable multiplies the term. A factor, text or logical variable gives each level an
#'   independent copy, with shared hyperparameters.}
#' \item{`group`}{Another term, such as `ar1(year)`, `rw1(year)` or `iid(site)`. The precision is the
#'   Kronecker product of the two, the group's at sd 1. Its hyperparameters are reported as `group.rho` and so
#'   on.}
#' \item{`effects`, `cor`}{A formula such as `~ 1 + x` gives each node a vector of effects, which multiply
#'   those columns. Its covariance is \eqn{S R S}, where \eqn{S} holds one `sd` for each effect and \eqn{R} is
#'   a correlation matrix. `sd` is one prior for all, or a list with one for each effect. `cor` is
#'   [prior_lkj()] or 0; for two effects it may be any prior or number. On a graph this is a multivariate
#'   CAR.}
#' \item{`constraint`}{`"auto"`; `"sum"` to sum to zero regardless; `"none"`; or a matrix \eqn{C} with one
#'   column for each of the term's own nodes, for \eqn{Cx = 0}. It holds for each effect and at each level of
#'   `group` and `by`.}
#' }
#'
#' @section Constraints:
#' An intrinsic term (a walk, `besag()`) has directions in which its prior is flat. Under `"auto"` it sums to
#' zero, with two adjustments. It keeps a mean that nothing else supplies, as in `0 + rw1(t)`, or
#' `besag(region, by = x)` without `x`; a graph's components and islands share that mean. And a flat direction
#' that the fixed effects or an earlier term span, such as the slope in `x + rw2(x)`, is constrained away. A
#' flat direction that no row informs is an error. A term with over 100 flat directions counts as the last,
#' and loses such a direction at its first level alone, as a factor does under treatment contrasts.
#'
#' With `group`, each side's constraints hold at every level of the other, and two intrinsic sides have their
#' whole null space constrained. That gives the space-time interactions of Knorr-Held (2000):
#'
#' | type | term |
#' |---|---|
#' | I | `iid(region, group = iid(year))` |
#' | II | `iid(region, group = rw1(year))` |
#' | III | `besag(region, graph = g, group = iid(year))` |
#' | IV | `besag(region, graph = g, group = rw1(year))` |
#'
#' @section Default priors:
#' `sd` has `prior_pc_sd(3 * s, 0.05)`, an exponential with a mean of about `s`. Here `s` is the response's
#' standard deviation under an identity link, and otherwise 1. It is divided by the root mean square of a
#' numeric `by` or a lone slope, and by the standard deviation of the covariate for a slope beside an
#' intercept. `cor` has `prior_lkj(1)`.
#'
#' When `sd` and `cor` are both left out, these priors are for the intercept at the covariates' means, so that
#' a covariate's origin does not matter. Results are always for the intercept as the formula writes it, and so
#' are priors that you give; then centre a covariate that is far from zero.
#'
#' @name lgm_terms
#' @family latent terms
#' @examples
#' lgm(
#'   weight ~ Diet + rw2(Time, by = Diet, name = "growth") + iid(Chick, group = ar1(Time)),
#'   data = ChickWeight
#' )
NULL
