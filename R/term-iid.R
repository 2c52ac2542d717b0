#' Independent random effects
#'
#' `iid(g)` gives each level of `g` in the data an independent \eqn{N(0, \mathrm{sd}^2)} effect. With
#' `effects = ~ 1 + x` each level has a vector of correlated effects instead: see [lgm_terms].
#'
#' lme4's notation is shorthand for these terms, with default priors:
#'
#' | shorthand | terms |
#' |---|---|
#' | `(1 \| g)` | `iid(g)` |
#' | `(1 + x \| g)` | `iid(g, effects = ~ 1 + x)` |
#' | `(x \|\| g)` | `iid(g) + iid(g, effects = ~ 0 + x)` |
#' | `(1 \| a:b)` | `iid(a:b)`, one effect for each combination seen |
#' | `(1 \| a/b)` | `iid(a) + iid(a:b)` |
#'
#' @param g The grouping: any vector, or `a:b`. Levels match by label.
#' @param ... `name`, `by`, `group`, `constraint`, `effects` and `cor`: see [lgm_terms].
#' @param sd The standard deviation: a prior, or a number that fixes it. [lgm_terms] gives the default.
#' @return A term, for use in the formula of [lgm()] only.
#' @family latent terms
#' @examples
#' lgm(extra ~ group + (1 | ID), sleep)
#' lgm(weight ~ Time + iid(Chick, effects = ~ 1 + Time, cor = prior_lkj(2)), ChickWeight)
iid <- function(g, ..., sd = NULL) list(model = "iid", sd = sd)

iid_model <- c(on_levels, list(
  setup = function(side, index, context) {
    side$nodes <- level_nodes(index, context$label)
    side
  },
  structure = function(side) new_structure("constant", list(sparse_diagonal(side$nodes$size)))
))
