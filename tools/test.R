results <- as.data.frame(testthat::test_dir(
  "tests/testthat",
  package = "lapwing", load_package = "installed", reporter = "check", stop_on_failure = FALSE
))
counts <- colSums(results[c("passed", "failed", "error", "skipped")])
failed <- counts[["failed"]] + counts[["error"]]
cat(sprintf("testthat: %d passed, %d failed, %d skipped\n", counts[["passed"]], failed, counts[["skipped"]]))
quit(status = as.integer(failed > 0))
