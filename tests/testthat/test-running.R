d <- grouped_counts()

# What `code` prints in a new R process, whose address space is limited to `kilobytes`.
output_of <- function(code, kilobytes = "unlimited") {
  script <- withr::local_tempfile(lines = deparse(substitute(code)))
  limit <- if (is.numeric(kilobytes)) paste("ulimit -v", format(kilobytes, scientific = FALSE), "&&")
  system(paste(limit, shQuote(file.path(R.home("bin"), "Rscript")), shQuote(script), "2>&1"), intern = TRUE)
}

test_that("Ctrl-C stops long calls and leaves R usable", {
  skip_on_cran() # a loaded machine can outlast the patience below
  skip_on_os("windows")
  session <- callr::r_session$new(wait_timeout = 60000)
  withr::defer(session$kill())
  in_session(session, prepare_long_calls)
  for (name in names(long_calls)) {
    expect_false(is.na(interrupt_delay(session, long_calls[[name]], 0.4, patience = 4)), label = name)
  }
  expect_identical(in_session(session, quote(coef(lgm(mpg ~ wt, mtcars)))), coef(lgm(mpg ~ wt, mtcars)))
})

test_that("a slow fit shows its progress, and only if asked", {
  skip_on_os("windows")
  shown <- output_of({
    options(cli.progress_show_after = 0, cli.dynamic = FALSE)
    for (progress in c(FALSE, TRUE)) {
      calls <- 0
      slow <- lapwing::family_custom(function(y, eta) {
        if ((calls <<- calls + 1) < 4) Sys.sleep(0.15)
        stats::dnorm(y, eta, log = TRUE)
      })
      lapwing::lgm(mpg ~ wt, mtcars, slow, control = lapwing::lgm_control(progress = progress))
      message("done")
    }
  })
  expect_identical(shown[1], "done")
  expect_match(shown[2], "lapwing: [0-9]+ hyperparameter points")
})

test_that("what does not fit under `ulimit -v` is refused, whatever `max_bytes` says", {
  skip_if_not(Sys.info()[["sysname"]] == "Linux")
  shown <- output_of(kilobytes = 1.5e6, {
    library(lapwing)
    options(lapwing.max_bytes = 1e12, lapwing.threads = 2)
    refuse <- function(code) tryCatch(code, lapwing_error = function(e) writeLines(conditionMessage(e)))
    set.seed(1)
    crossed <- data.frame(y = rnorm(8e4), a = sample(15000, 8e4, TRUE), b = sample(15000, 8e4, TRUE))
    refuse(lgm(y ~ (1 | a) + (1 | b), crossed))
    refuse(lgm(y ~ factor(a), crossed))
    refuse(lgm(y ~ ar1(t), list(y = 1:3, t = c(1, 2, 1e7))))
    refuse(mesh_2d(cbind(0:2, c(0, 1, 0)), max_edge = 2e-4, max_vertices = 1e8))
    refuse(lgm_draws(lgm(weight ~ (1 | Chick), ChickWeight), 1e7))
    refuse(lgm(y ~ x, list(y = rnorm(1.5e6), x = rnorm(1.5e6))))
    writeLines(names(coef(lgm(mpg ~ 0 + wt, mtcars))))
  })
  expected <- c(
    "B of memory.*can spare.*`iid\\([ab]\\)`", "`factor\\(a\\)`",
    "`ar1\\(t\\)` would need 10,000,000 nodes", "mesh is too fine", "the draws", "the rows", "^wt$"
  )
  expect_length(shown, length(expected))
  for (k in seq_along(expected)) expect_match(shown[k], expected[k])
})

test_that("`max_bytes` governs the terms' own checks too", {
  small <- lgm_control(max_bytes = 1e5)
  expect_refused(lgm(y ~ ar1(t), list(y = 1:3, t = c(1, 2, 1000)), control = small), "1,000 nodes")
  expect_null(getOption("lapwing.max_bytes"))
})

test_that("results are identical for any number of threads, and R's random stream is untouched", {
  counts <- c(1, 2, if (!nzchar(Sys.getenv("_R_CHECK_PACKAGE_NAME_"))) 8)
  many <- grouped_counts(5000, 300)
  models <- c(
    lapply(c(2, 8, 10, 13), random_model, most_rows = 120),
    list(list(formula = y ~ x + rw2(z) + (1 | g), data = many, family = poisson()))
  )
  for (model in models) {
    results <- lapply(counts, function(threads) {
      set.seed(1)
      stream <- .Random.seed
      fit <- suppressWarnings(fit_random(model, control = lgm_control(threads = threads)))
      summaries <- list(everything(fit), predict(fit, model$data[1:9, ]), glance(fit))
      expect_identical(.Random.seed, stream)
      list(fit$posterior[names(fit$posterior) != "timings"], summaries, lgm_draws(fit, 20))
    })
    for (result in results[-1]) expect_identical(result, results[[1]])
  }
})

test_that("a thousand fits leave no memory, threads or files behind", {
  skip_if_not(Sys.info()[["sysname"]] == "Linux")
  usage <- function(fits) {
    for (k in seq_len(fits)) lgm(v ~ x + iid(g, sd = 1), d, family_gaussian(sd = 1))
    cells <- sum(gc()[, "used"])
    Sys.sleep(0.1) # a pool's threads end by themselves
    bytes <- ps::ps_memory_info()[["rss"]]
    c(cells = cells, bytes = bytes, threads = ps::ps_num_threads(), files = ps::ps_num_fds())
  }
  # The compiler and the allocators grow in a few steps, and a leak grows in every batch.
  growth <- apply(diff(t(vapply(c(0, rep(125, 8)), usage, numeric(4)))), 2L, median)
  expect_lt(growth[["cells"]], 125)
  expect_lt(growth[["bytes"]], 125 * 4000)
  expect_lte(max(growth[c("threads", "files")]), 0)
})

test_that("a user's errors and warnings come back as they were raised", {
  mine <- errorCondition("100%s {wrong}", class = "mine")
  # R tries some of these functions itself, so this fails only once the engine calls it.
  failing <- function(...) if (any(vapply(sys.calls(), call_name, "") == "engine")) stop(mine) else 1
  hypers <- list(a = prior_gamma(2, 1))
  fits <- alist(
    lgm(y ~ x + (1 | g), d, family_custom(failing)),
    lgm(v ~ iid(g, sd = prior_custom(failing, 0, 1)), d),
    lgm(v ~ term_custom(g, matrices = list(diag(12)), coefficients = failing, hypers = hypers), d),
    lgm(v ~ I(stop(mine)), d)
  )
  for (call in fits) expect_identical(tryCatch(eval(call), error = identity), mine)
  noisy <- family_custom(function(y, eta) {
    warning("careful")
    dnorm(y, eta, log = TRUE)
  })
  expect_identical(capture_warnings(lgm(v ~ x, d, noisy)), "careful")
})

test_that("a user's function takes only what it mentions into the fit", {
  make <- function() {
    ballast <- numeric(1e6)
    rate <- 2
    prior <- prior_custom(function(sd, r = rate) dexp(sd, r, log = TRUE))
    coefficients <- function(a) a * rate
    hypers <- list(a = prior_gamma(2, 1))
    lgm(
      y ~ iid(f, sd = prior) +
        term_custom(g, matrices = list(diag(12)), coefficients = coefficients, hypers = hypers),
      d, family_custom(function(y, eta) dpois(y, rate * exp(eta), log = TRUE), link = "log"),
      control = at_mode()
    )
  }
  fit <- suppressWarnings(make())
  saved <- serialize(fit, NULL)
  expect_lt(length(saved), 4e6)
  expect_identical(tidy(suppressWarnings(update(unserialize(saved)))), tidy(fit))
})

test_that("the default threads respect the machine's and the user's limits", {
  withr::local_options(lapwing.threads = NULL, mc.cores = NULL)
  unset <- c("OMP_NUM_THREADS", "OMP_THREAD_LIMIT", "_R_CHECK_PACKAGE_NAME_", "_R_CHECK_LIMIT_CORES_")
  withr::local_envvar(setNames(rep(NA, 4), unset))
  expect_true(engine("cores", list(), 1L) %in% seq_len(parallel::detectCores()))
  withr::defer(assign("cores", NULL, machine))
  assign("cores", 12, machine)
  expect_equal(default_threads(), 12)
  expect_equal(withr::with_envvar(c("_R_CHECK_PACKAGE_NAME_" = "lapwing"), default_threads()), 2)
  expect_equal(withr::with_envvar(c(OMP_NUM_THREADS = "3"), default_threads()), 3)
  expect_equal(withr::with_options(list(mc.cores = 0), default_threads()), 1)
  expect_equal(withr::with_options(list(lapwing.threads = 20), default_threads()), 20)
  expect_refused(withr::with_options(list(lapwing.threads = "all"), lgm(v ~ x, d)), "`lapwing.threads`")
})

test_that("workers refit a parent's fit alike, on one thread each", {
  withr::local_options(lapwing.threads = NULL)
  fit <- lgm(y ~ x + (1 | g), d, poisson())
  job <- function(k, fit) {
    threads <- asNamespace("lapwing")$default_threads()
    list(lapwing::tidy(stats::update(fit)), fit$control$threads, threads)
  }
  environment(job) <- globalenv()
  expected <- rep(list(list(tidy(fit), NULL, 1L)), 2)
  if (.Platform$OS.type == "unix") expect_identical(parallel::mclapply(1:2, job, fit, mc.cores = 2), expected)
  cluster <- parallel::makePSOCKcluster(2)
  withr::defer(parallel::stopCluster(cluster))
  expect_identical(parallel::parLapply(cluster, 1:2, job, fit), expected)
  old <- future::plan(future::cluster, workers = cluster)
  withr::defer(future::plan(old))
  expect_identical(future::value(lapply(1:2, function(k) future::future(job(k, fit)))), expected)
})
