# Times meshing and the set-up of a Matern term. Run with `Rscript bench/mesh.R`.
library(lapwing)

report <- function(what, mesh, run, times = 5) {
  seconds <- replicate(times, {
    start <- Sys.time()
    run()
    as.numeric(Sys.time() - start, units = "secs")
  })
  cat(sprintf("%-46s %7d vertices %8.1f ms\n", what, nrow(mesh$vertices), 1000 * min(seconds)))
}

set.seed(1)
points <- data.frame(x = runif(1e5), y = runif(1e5))
for (cutoff in list(NULL, 0)) {
  build <- function() mesh_2d(points, cutoff = cutoff)
  report(paste("mesh_2d(), 100,000 points, cutoff", deparse(cutoff)), build(), build)
}

for (case in list(c(rows = 200, edge = 0.075), c(rows = 25000, edge = 0.016))) {
  values <- as.list(points[seq_len(case[["rows"]]), ])
  mesh <- mesh_2d(values, max_edge = case[["edge"]])
  term <- lapwing:::term_from_call(quote(matern(x, y, mesh = mesh)), environment())[[1]]
  report(paste("matern() set-up,", case[["rows"]], "rows"), mesh, function() {
    lapwing:::block_design(lapwing:::build_term(term, values, list(scale = 1)), values)
  })
}
