# One thread against two, and where one thread's time goes.
sizes <- c(
  rows = 5e5, crossed = 5000, ar1 = 1e5, bym2 = 1e4, matern = 2e4, matern_by_ar1 = 600, interaction = 400
)
parts <- c(
  "r", "analysis", "assembly", "factorisation", "selected_inverse", "solve", "likelihood", "marginals"
)

table_head(
  "model", "size", "1 thread, s", "gain from 2", "factorisations", paste0(sub("_", " ", parts), ", %")
)
for (name in names(sizes)) {
  made <- inputs[[name]](sizes[[name]])
  run <- function(threads) fit_and_summarise(made, control = lgm_control(threads = threads))
  fit <- run(1)
  # In turns, so that the machine's moods hit both alike.
  times <- replicate(5, vapply(1:2, function(threads) seconds_once(function() run(threads)), 0))
  times <- apply(times, 1, median)
  shares <- round(100 * fit$timings[parts] / sum(fit$timings[c("r", "engine")]))
  table_row(name, sizes[[name]], times[1], times[1] / times[2], fit$factorisations, shares)
}
