#' Settings of the approximation
#'
#' The defaults decide how much work to do from the model at hand, and rarely need changing.
#'
#' @param strategy How latent marginals are approximated, given the hyperparameters: `"auto"`, or one of
#'   `"gaussian"`, `"simplified_laplace"` and `"laplace"` of Rue, Martino and Chopin (2009).
#' @param integration How hyperparameters are integrated out: `"auto"`, `"grid"`, `"ccd"` (a central
#'   composite design) or `"mode"` (not at all).
#' @param threads The number of threads, by default the option `lapwing.threads`, else 2. Results do not
#'   depend on it.
#' @param progress Whether a long fit shows its progress, by default the option `lapwing.progress`, else
#'   in interactive use.
#' @param ... Must be empty.
#' @param max_bytes The memory that the Cholesky factor or the fixed effects' matrix may take, by default
#'   the option `lapwing.max_bytes`, else 8 GB. A larger model is refused before it is allocated.
#' @return A list for the `control` argument of [lgm()].
#' @examples
#' lgm(mpg ~ wt, mtcars, control = lgm_control(integration = "mode", threads = 1))
#' @export
lgm_control <- function(strategy = "auto", integration = "auto", threads = NULL, progress = NULL, ...,
                        max_bytes = getOption("lapwing.max_bytes", 8e9)) {
  reject_dots("lgm_control", ...)
  threads <- threads %||% default_threads()
  progress <- progress %||% getOption("lapwing.progress", interactive())
  check_option(strategy, "strategy", c("auto", "gaussian", "simplified_laplace", "laplace"))
  check_option(integration, "integration", c("auto", "grid", "ccd", "mode"))
  if (!is_number(threads) || !threads %in% 1:1024) {
    abort("`threads` must be a whole number from 1 to 1024.")
  }
  check_switch(progress, "progress")
  check_between(max_bytes, "max_bytes", 0)
  control <- list(
    strategy = strategy, integration = integration, threads = threads, progress = progress,
    max_bytes = max_bytes
  )
  class(control) <- "lgm_control"
  control
}
