# What comes before and after a fit, on a small and a large Poisson model with a smooth and a
# random intercept.
fits <- lapply(c(300, 50000), function(rows) {
  lgm(y ~ x1 + rw2(x2) + (1 | g), with_response(grouped(rows), "poisson"), poisson())
})
new_rows <- function(fit) transform(model.frame(fit), x1 = x1 + 0.5)
drawn <- function(plot) {
  grDevices::pdf(NULL)
  on.exit(grDevices::dev.off())
  force(plot)
}
calls <- alist(
  summary(fit), tidy(fit, "random"), marginals(fit), vcov(fit), fitted(fit), residuals(fit), predict(fit),
  predict(fit, new_rows(fit)), predict(fit, type = "response"), predict(fit, type = "predictive"),
  predict(fit, new_rows(fit), weights = 1), lgm_contrast(fit, twice = c(x1 = 2)),
  lgm_derive(fit, ratio = exp(x1)),
  marginal(fit, "x1"), lgm_draws(fit, 100, prior = TRUE),
  lgm_draws(fit), posterior_predict(fit, ndraws = 200), log_lik(fit, ndraws = 200), simulate(fit),
  glance(fit), augment(fit), lgm_cv(fit, model.frame(fit)$g), compare(a = fit, b = fit), lgm_check(fit),
  prior_summary(fit), update(fit, . ~ . - x1), drawn(plot(fit))
)

table_head("call", "300 rows, s", "50,000 rows, s")
for (call in calls) {
  table_row(paste0("`", deparse1(call), "`"), lapply(fits, function(fit) seconds(function() eval(call))))
}

cat("\n")
table_head("call", "seconds")
points <- data.frame(x = runif(1e5), y = runif(1e5))
table_row("`mesh_2d()`, 100,000 points", seconds(function() mesh_2d(points)))
table_row("`mesh_2d()`, a vertex at each", seconds(function() mesh_2d(points, cutoff = 0)))
edges <- as.data.frame(map_of(1e5)$graph[c("from", "to")])
table_row("`as_graph()`, 100,000 regions", seconds(function() as_graph(edges)))
made <- inputs$matern(5000)
fit <- lgm(made$formula, made$data)
table_row(
  "`predict()`, 100,000 pixels of a 5,000-vertex field",
  seconds(function() predict(fit, points * 0.98 + 0.01))
)
loading <- shQuote("cat(system.time(library(lapwing))[[3]])")
loads <- replicate(5, system2(file.path(R.home("bin"), "Rscript"), c("-e", loading), stdout = TRUE))
table_row("`library(lapwing)`", median(as.numeric(loads)))
