# The references are long JAGS runs, made by jags/run.R.
beside_jags <- function(fit, file) {
  reference <- read.csv(testthat::test_path("jags", file), colClasses = c(level = "character"))
  table <- everything(fit)
  table <- table[match(paste(reference$term, reference$level), paste(table$term, table$level)), ]
  list(lapwing = table, jags = data.frame(estimate = reference$mean, std.error = reference$sd))
}

test_that("two diseases with a shared spatial component match MCMC", {
  sids <- infant_deaths()
  pc <- prior_pc_sd(1, 0.01)
  fit <- lgm(list(
    early = observe(
      deaths ~ offset(log(expected)) + besag(county, graph = sids$adjacency, sd = pc, name = "common"),
      sids$early, poisson(), prior_intercept = flat()
    ),
    late = observe(
      deaths ~ offset(log(expected)) + shared("common", scale = prior_normal(1, 1)) + iid(county, sd = pc),
      sids$late, poisson(), prior_intercept = flat()
    )
  ))
  with(beside_jags(fit, "two-diseases.csv"), expect_same_posterior(lapwing, jags, 0.1))
})

test_that("a marker and survival with a shared intercept and slope match MCMC", {
  liver <- liver_patients()
  pc <- prior_pc_sd(3, 0.01)
  vague <- prior_normal(0, 10)
  fit <- lgm(list(
    marker = observe(
      log_bili ~ year + iid(id, effects = ~ 1 + year, sd = pc, cor = prior_lkj(1), name = "patient"),
      liver$visits, family_gaussian(sd = pc), prior = vague, prior_intercept = vague
    ),
    death = observe(
      survival::Surv(time, dead) ~ age + shared("patient", year = 1, effect = "(Intercept)", scale = vague) +
        shared("patient", year = 1, effect = "year", scale = vague),
      liver$patients, family_weibull(shape = prior_gamma(2, 1)), prior = vague, prior_intercept = vague
    )
  ))
  with(beside_jags(fit, "marker-survival.csv"), expect_same_posterior(lapwing, jags, 0.1))
})
