# Prints the installed lapwing's errors against the stored references. From the repository's root:
#   Rscript bench/mcmc/compare.R [--rows] [--check] [CASE ...]
# --rows lists each case's worst quantities; --check exits with 1 if a case misses its limits or warns.
library(lapwing)
options(lapwing.threads = 1, lapwing.progress = FALSE)
source("bench/markdown.R")
source("bench/mcmc/cases.R")

limits <- list(ordinary = c(0.05, 0.05, 0.15), hard = c(0.10, 0.10, 0.25))
arguments <- commandArgs(TRUE)
key <- function(rows) sub(" NA$", "", paste(rows$term, rows$level))

estimates <- function(fit) {
  columns <- c("term", "level", "estimate", "std.error", "conf.low", "conf.high")
  predictors <- as.data.frame(predict(fit))
  predictors <- cbind(term = "eta", level = seq_len(nrow(predictors)), predictors)
  rbind(as.data.frame(tidy(fit, c("fixed", "hyper", "random")))[columns], predictors[columns])
}

# In posterior sds, beyond three Monte Carlo standard errors.
errors <- function(rows, reference) {
  excess <- function(ours, name) {
    pmax(abs(ours - reference[[name]]) - 3 * reference[[paste0("mcse_", name)]], 0) / reference$sd
  }
  tail <- pmax(excess(rows$conf.low, "q025"), excess(rows$conf.high, "q975"))
  found <- cbind(excess(rows$estimate, "mean"), excess(rows$std.error, "sd"), tail)
  replace(found, is.na(found), Inf)
}

case_row <- function(name, case) {
  reference <- read.csv(reference_path(name), colClasses = c(level = "character"))
  d <- case$data()
  warned <- character()
  note <- function(w) {
    warned <<- c(warned, class(w)[1])
    invokeRestart("muffleWarning")
  }
  time <- system.time(fit <- withCallingHandlers(case$fit(d), warning = note))
  rows <- estimates(fit)
  rows <- rows[match(key(reference), key(rows)), ]
  found <- errors(rows, reference)
  kind <- if (case$hard) "hard" else "ordinary"
  share <- apply(t(found) / limits[[kind]], 2, max)
  if ("--rows" %in% arguments) {
    shown <- cbind(case = name, quantity = key(reference), reference[4:7], rows[3:6], share_of_limit = share)
    print(head(shown[order(-share), ], 6), digits = 3, row.names = FALSE, width = 200)
  }
  largest <- sprintf("%.2f", apply(found, 2, max))
  verdict <- c(if (max(share) > 1) sprintf("misses on `%s`", key(reference)[which.max(share)]), warned)
  data.frame(
    case = name, data = case$about, limits = kind, mean = largest[1], sd = largest[2], tail = largest[3],
    `CPU ms` = round(1000 * (time[["user.self"]] + time[["sys.self"]])),
    method = paste(unique(unlist(fit$posterior$design[c("method", "best_method")])), collapse = ", "),
    `least ESS` = round(min((reference$sd / reference$mcse_mean)^2), -2),
    verdict = if (length(verdict)) toString(verdict) else "within", check.names = FALSE
  )
}

chosen <- chosen_cases(setdiff(arguments, c("--rows", "--check")))
invisible(lgm(extra ~ group + (1 | ID), sleep)) # Loads the code before anything is timed.
results <- do.call(rbind, Map(case_row, names(chosen), chosen))
print_markdown(results)
within <- results$verdict == "within"
cat(sum(within), "of", length(within), "cases are within their limits, with no warning.\n")
quit(status = as.integer("--check" %in% arguments && !all(within)))
