# Runs a task of the Rust engine (src/rust/engine/src/tasks.rs) and raises its failure as a condition.
# With 0 threads it runs on R's own, which saves starting one but cannot be interrupted.
engine <- function(name, task, threads = NULL, progress = FALSE) {
  threads <- threads %||% default_threads()
  if (threads == 0L) return(engine_value(.Call("wrap__run_task", name, task, 0L, c, c, PACKAGE = "lapwing")))
  # A condition cannot jump through Rust, so it is held here and signalled again afterwards.
  held <- NULL
  hold <- function(condition) {
    held <<- held %||% condition
    NULL
  }
  # The caller's handlers are out of reach too, and the engine may call a function thousands of times.
  warnings <- list()
  hold_warning <- function(condition) {
    if (length(warnings) < 5L) warnings[[paste0(":", conditionMessage(condition))]] <<- condition
    tryInvokeRestart("muffleWarning")
  }
  invoke <- function(f, arguments) {
    tryCatch(
      withCallingHandlers(as.double(do.call(f, arguments)), warning = hold_warning),
      error = hold, interrupt = hold
    )
  }
  report <- if (progress) progress_reporter(environment())
  poll <- function(steps) {
    tryCatch(error = hold, interrupt = hold, {
      Sys.sleep(0) # lets R notice a pending interrupt
      if (progress) report(steps)
      TRUE
    })
  }
  outcome <- .Call("wrap__run_task", name, task, as.integer(threads), invoke, poll, PACKAGE = "lapwing")
  for (condition in warnings) warning(condition)
  if (inherits(held, "error")) stop(held)
  if (!is.null(held) || identical(outcome$error$kind, "interrupted")) resume_interrupt()
  engine_value(outcome)
}

engine_value <- function(outcome) {
  failure <- outcome$error
  if (!is.null(failure)) abort(failure$message, class = failure$kind, fields = failure[c("node", "bytes")])
  outcome$value
}

resume_interrupt <- function() {
  signalCondition(structure(list(), class = c("interrupt", "condition")))
  invokeRestart("abort")
}

# cli shows the bar once two seconds have passed, and removes it when `frame` exits.
progress_reporter <- function(frame) {
  bar <- cli::cli_progress_bar(
    format = "{cli::pb_spin} lapwing: {cli::pb_current} hyperparameter points in {cli::pb_elapsed}",
    .envir = frame
  )
  function(steps) cli::cli_progress_update(set = steps, id = bar, .envir = frame)
}
