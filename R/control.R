#' Settings of the approximation
#'
#' The defaults decide how much work to do from the model at hand, and rarely need changing.
#'
#' @param strategy How latent marginals are approximated, given the hyperparameters: `"auto"`, or one of
#'   `"gaussian"`, `"simplified_laplace"` and `"laplace"` of Rue, Martino and Chopin (2009).
#' @param integration How hyperparameters are integrated out: `"auto"`, `"grid"`, `"ccd"` (a central
#'   composite design) or `"mode"` (not at all).
#' @param threads The number of threads, by default the option `lapwing.threads`. Without that, each call
#'   takes the cores available to it, up to 16 and to `OMP_NUM_THREADS` and the option `mc.cores`; one in a
#'   worker of parallel or future; at most two under `R CMD check`. Results do not depend on it.
#' @param progress Whether a long fit shows its progress, by default the option `lapwing.progress`, else
#'   in interactive use.
#' @param ... Must be empty.
#' @param max_bytes The memory for the Cholesky factors, the fixed effects' matrix or draws, by default the
#'   option `lapwing.max_bytes`, else 4 GB; never more than a third of what the system would grant. Fewer
#'   factors are worked on at once to stay within it, and a model is refused if one does not fit.
#' @return A list for the `control` argument of [lgm()].
#' @examples
#' lgm(mpg ~ wt, mtcars, control = lgm_control(integration = "mode", threads = 1))
#' @export
lgm_control <- function(strategy = "auto", integration = "auto", threads = NULL, progress = NULL, ...,
                        max_bytes = NULL) {
  reject_dots("lgm_control", ...)
  max_bytes <- max_bytes %||% default_max_bytes()
  progress <- progress %||% getOption("lapwing.progress", interactive())
  check_option(strategy, "strategy", c("auto", "gaussian", "simplified_laplace", "laplace"))
  check_option(integration, "integration", c("auto", "grid", "ccd", "mode"))
  if (!is.null(threads)) check_threads(threads, "`threads`")
  check_switch(progress, "progress")
  check_between(max_bytes, "max_bytes", 0, 1e15)
  control <- list(
    strategy = strategy, integration = integration, threads = threads, progress = progress,
    max_bytes = max_bytes
  )
  class(control) <- "lgm_control"
  control
}
