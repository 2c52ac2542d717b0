# The median of five runs, or the one run that takes over a second.
seconds <- function(run) {
  once <- function() {
    start <- Sys.time()
    suppressMessages(suppressWarnings(run()))
    as.numeric(Sys.time() - start, units = "secs")
  }
  first <- once()
  if (first > 1) first else median(replicate(5, once()))
}

# What a user waits for: the fit, every summary and the fitted predictors.
fit_and_summarise <- function(input, ...) {
  fit <- lgm(input$formula, input$data, input$family, ...)
  tidy(fit, c("fixed", "hyper", "random"))
  predict(fit)
  fit
}

# The seconds and peak megabytes, beyond an idle R's, of a new process that fits
# `inputs[[name]](size)`. Linux only.
in_new_process <- function(name, size, seed) {
  worker <- parallel::makeCluster(1)
  on.exit(parallel::stopCluster(worker))
  parallel::clusterCall(worker, function() {
    library(lapwing)
    options(lapwing.threads = 2)
    lapply(c("bench/timing.R", "bench/inputs.R"), source)
    NULL
  })
  parallel::clusterCall(worker, "measure_process", name, size, seed)[[1]]
}

measure_process <- function(name, size, seed) {
  peak <- function() {
    as.numeric(gsub("\\D", "", grep("^VmHWM", readLines("/proc/self/status"), value = TRUE))) / 1024
  }
  idle <- peak()
  set.seed(seed)
  input <- get("inputs")[[name]](size)
  c(seconds = seconds(function() fit_and_summarise(input)), megabytes = peak() - idle)
}
