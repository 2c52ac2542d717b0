# Fits random models and counts what goes wrong. From the project's root, with lapwing installed:
#   Rscript bench/robustness.R [first seed] [models]
library(lapwing)
source("tests/testthat/helper-random-models.R")

arguments <- as.integer(commandArgs(TRUE))
seeds <- seq(c(arguments, 1L)[1], length.out = c(arguments[-1], 5000L)[1])

outcome_of <- function(model) {
  warned <- NULL
  fit <- withCallingHandlers(fit_random(model), warning = function(w) {
    warned <<- c(warned, conditionMessage(w))
    invokeRestart("muffleWarning")
  })
  columns <- c("estimate", "std.error", "conf.low", "conf.high", "mode")
  table <- tidy(fit, c("fixed", "hyper", "random"))[columns]
  numbers <- c(unlist(table), unlist(predict(fit)), fit$posterior$log_marginal_likelihood)
  if (!all(is.finite(numbers))) return(c("not finite", ""))
  if (!fit$posterior$diagnostics$converged) return(c("not converged", ""))
  if (length(warned)) c("warned", warned[1]) else c("fitted", "")
}

results <- lapply(seeds, function(seed) {
  model <- random_model(seed)
  seconds <- system.time(gcFirst = FALSE, {
    outcome <- tryCatch(
      outcome_of(model),
      lapwing_error_input = function(e) c("refused", conditionMessage(e)),
      error = function(e) c("failed", conditionMessage(e))
    )
  })[["elapsed"]]
  if (outcome[1] != "fitted" || seconds > 3) {
    about <- paste(model$kind, nrow(model$data), deparse1(model$formula))
    cat(sprintf("%d %s in %.2f s: %s: %s\n", seed, outcome[1], seconds, about, strtrim(outcome[2], 100)))
  }
  data.frame(outcome = outcome[1], seconds)
})
results <- do.call(rbind, results)
print(table(results$outcome))
print(quantile(results$seconds, c(0.5, 0.9, 0.99, 1)))
quit(
  status = as.integer(
    any(results$outcome == "not finite") || mean(results$outcome %in% c("failed", "not converged")) > 0.005
  )
)
