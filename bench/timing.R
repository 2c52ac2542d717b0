seconds_once <- function(run) {
  start <- Sys.time()
  suppressMessages(suppressWarnings(run()))
  as.numeric(Sys.time() - start, units = "secs")
}

# The median of five runs, or the one run that takes over a second.
seconds <- function(run) {
  first <- seconds_once(run)
  if (first > 1) first else median(replicate(5, seconds_once(run)))
}

# What a user waits for: the fit, every summary and the fitted predictors.
fit_and_summarise <- function(input, ...) {
  fit <- lgm(input$formula, input$data, input$family, ...)
  tidy(fit, c("fixed", "hyper", "random"))
  predict(fit)
  fit
}

# The seconds and peak megabytes, beyond an idle R's, of a new process's first fit of `inputs[[name]](size)`,
# and the median seconds of so many `repeats`. Linux only.
in_new_process <- function(name, size, seed, repeats = 0) {
  worker <- parallel::makeCluster(1)
  on.exit(parallel::stopCluster(worker))
  parallel::clusterCall(worker, function() {
    library(lapwing)
    options(lapwing.threads = 2)
    lapply(c("bench/timing.R", "bench/inputs.R"), source)
    NULL
  })
  parallel::clusterCall(worker, "measure_process", name, size, seed, repeats)[[1]]
}

measure_process <- function(name, size, seed, repeats) {
  peak <- function() {
    as.numeric(gsub("\\D", "", grep("^VmHWM", readLines("/proc/self/status"), value = TRUE))) / 1024
  }
  idle <- peak()
  set.seed(seed)
  input <- get("inputs")[[name]](size)
  run <- function() seconds_once(function() fit_and_summarise(input))
  c(seconds = run(), megabytes = peak() - idle, repeated = if (repeats > 0) median(replicate(repeats, run())))
}
