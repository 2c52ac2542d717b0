# Simulation-based calibration. Where the truth is drawn from the prior, an exact posterior's distribution
# function at the truth is uniform. From the repository's root:
#   Rscript bench/calibration.R [DATA SETS FOR EACH MODEL] [PATTERN OF MODELS]
library(lapwing)
options(lapwing.threads = 1, lapwing.progress = FALSE)
source("bench/markdown.R")
source("bench/calibration-models.R")

arguments <- replace(c("500", ""), seq_along(commandArgs(TRUE)), commandArgs(TRUE))
replicates <- as.integer(arguments[1])

share_below <- function(x, density, value) {
  mass <- cumsum(c(0, diff(x) * (density[-1] + density[-length(x)]) / 2))
  approx(x, mass / max(mass), value, rule = 2, ties = max)$y
}

ranks <- function(fit, simulation) {
  truth <- simulation$truth
  grid <- marginals(fit, unique(sub(" .*", "", names(truth))))
  keys <- ifelse(is.na(grid$level), grid$term, paste(grid$term, grid$level))
  rank_of <- function(name) share_below(grid$x[keys == name], grid$density[keys == name], truth[[name]])
  exceedance <- predict(fit, above = simulation$first_predictor)$exceedance[1]
  c(vapply(names(truth), rank_of, 0), `predictor 1` = 1 - exceedance)
}

# Fits that warn are counted, and stay in the tests.
run_once <- function(seed, name) {
  set.seed(seed)
  simulation <- models[[name]]()
  warned <- FALSE
  report <- function(condition) {
    message(name, ", seed ", seed, ": ", gsub("\\s+", " ", conditionMessage(condition)))
  }
  found <- tryCatch(
    withCallingHandlers(ranks(simulation$fit(), simulation), warning = function(w) {
      warned <<- TRUE
      report(w)
      invokeRestart("muffleWarning")
    }),
    error = report
  )
  list(ranks = found, warned = warned)
}

# Kolmogorov-Smirnov sees a shift, and the sum of squared normal scores a wrong width or thin tails.
uniformity <- function(u) {
  width <- pchisq(sum(qnorm(pmin(pmax(u, 1e-6), 1 - 1e-6))^2), length(u))
  c(
    shift = suppressWarnings(ks.test(u, "punif"))$p.value, width = 2 * min(width, 1 - width),
    half = mean(abs(u - 0.5) < 0.25), most = mean(abs(u - 0.5) < 0.475)
  )
}

calibrate <- function(name) {
  runs <- lapply(1e5 * match(name, names(models)) + seq_len(replicates), run_once, name)
  u <- do.call(rbind, lapply(runs, `[[`, "ranks"))
  warned <- sum(vapply(runs, `[[`, NA, "warned"))
  list(tests = apply(u, 2, uniformity), failed = replicates - nrow(u), warned = warned)
}

percent <- function(x) sprintf("%.1f (%.1f to %.1f)", 100 * mean(x), 100 * min(x), 100 * max(x))
model_row <- function(name, result) {
  tests <- result$tests
  least <- function(test) sprintf("%.3f", min(tests[test, ]))
  data.frame(
    model = name, quantities = ncol(tests), `least p, shift` = least("shift"),
    `least p, width` = least("width"),
    `50% coverage` = percent(tests["half", ]), `95% coverage` = percent(tests["most", ]),
    failed = result$failed, warned = result$warned, check.names = FALSE
  )
}

results <- sapply(grep(arguments[2], names(models), value = TRUE), calibrate, simplify = FALSE)
print_markdown(do.call(rbind, Map(model_row, names(results), results)))

tests <- do.call(cbind, lapply(results, `[[`, "tests"))
labels <- unlist(
  Map(function(name, r) sprintf("`%s` in \"%s\"", colnames(r$tests), name), names(results), results)
)
p <- tests[c("shift", "width"), ]
cat(sprintf(
  "Of %d tests, %d have p < 0.05 (%.1f expected), and %d after Holm's correction.\n", length(p),
  sum(p < 0.05),
  0.05 * length(p), sum(p.adjust(p) < 0.05)
))
cat(sprintf("The least is %.2g, for %s.\n", min(p), labels[col(p)[which.min(p)]]))
cat(
  sprintf(
    "Overall coverage is %.1f%% and %.1f%%.\n", 100 * mean(tests["half", ]), 100 * mean(tests["most", ])
  )
)
