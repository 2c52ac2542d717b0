# Calls that each run for far longer than a test would wait, on what prepare_long_calls() leaves.
long_calls <- alist(
  fit = lgm(y ~ (1 | a) + (1 | b), crossed, poisson()),
  callback = lgm(y ~ (1 | a), crossed, family_custom(function(y, eta) Sys.sleep(60))),
  mesh = mesh_2d(cbind(0:2, c(0, 1, 0)), max_edge = 6e-4, max_vertices = 1e7),
  predict = predict(heavy, data.frame(x = seq(-2, 2, length.out = 1e5)), type = "predictive"),
  draws = lgm_draws(dense, 1e5, "fixed")
)

prepare_long_calls <- quote({
  library(lapwing)
  options(lapwing.threads = 1)
  set.seed(1)
  crossed <- data.frame(y = rpois(4e4, 2), a = sample(5000, 4e4, TRUE), b = sample(5000, 4e4, TRUE))
  heavy <- lgm(y ~ x, data.frame(x = rnorm(50), y = rgamma(50, 3)), family_tweedie())
  dense <- lgm(
    y ~ iid(a %% 1500, sd = 1) + iid(b %% 1500, sd = 1), crossed, family_gaussian(sd = 1)
  )
  NULL
})

# The seconds from Ctrl-C, `after` seconds into `call`, until the callr session's handler has it. NA if the
# call ends otherwise or outlasts `patience`.
interrupt_delay <- function(session, call, after, patience) {
  started <- tempfile()
  on.exit(unlink(started))
  session$call(args = list(call, started), function(call, started) {
    tryCatch(interrupt = function(e) Sys.time(), {
      file.create(started)
      eval(call, globalenv())
      NULL
    })
  })
  while (!file.exists(started) && session$is_alive()) Sys.sleep(0.02)
  Sys.sleep(after)
  sent <- Sys.time()
  session$interrupt()
  stopped <- if (session$poll_process(1000 * patience) == "ready") session$read()$result
  if (is.null(stopped)) NA_real_ else as.numeric(stopped - sent, units = "secs")
}

in_session <- function(session, code) session$run(function(code) eval(code, globalenv()), list(code))
