# Rewrites the reference posteriors by long MCMC. From the repository's root:
#   Rscript bench/mcmc/reference.R [CASE ...]
for (file in c("sampler.R", "densities.R", "posterior.R", "cases.R")) source(file.path("bench/mcmc", file))

chosen <- chosen_cases(commandArgs(TRUE))
for (name in names(chosen)) {
  set.seed(1)
  model <- chosen[[name]]$exact(chosen[[name]]$data())
  # Trajectories that diverge give NaN, and are rejected.
  seconds <- system.time(summaries <- suppressWarnings(sample_posterior(model, effective_size = 10000)))
  rounded <- data.frame(signif(summaries[, 1:4], 5), signif(summaries[, 5:8], 2))
  write.csv(cbind(model$rows, rounded), reference_path(name), row.names = FALSE)
  message(name, ": ", round(seconds[["user.self"]]), " CPU seconds")
}
