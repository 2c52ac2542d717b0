# Writes the posterior summaries that test-joint-mcmc.R compares with. It takes a few minutes:
#   cd tests/testthat/jags && Rscript run.R
source("../helper-joint.R")

# `rows` names each monitored node as tidy() does.
record <- function(file, code, data, inits, rows, iterations, thin) {
  inits <- c(inits, .RNG.name = "base::Mersenne-Twister", .RNG.seed = 1)
  model <- rjags::jags.model(textConnection(code), data, inits, n.adapt = 2000, quiet = TRUE)
  nodes <- unique(sub("\\[.*", "", rows$node))
  draws <- rjags::coda.samples(model, nodes, iterations, thin, progress.bar = "none")[[1]][, rows$node]
  summary <- data.frame(
    rows[c("term", "level")], mean = signif(colMeans(draws), 5), sd = signif(apply(draws, 2, sd), 4),
    effective_draws = round(coda::effectiveSize(draws))
  )
  write.csv(summary, file, row.names = FALSE)
}

named <- function(node, term, level = NA) data.frame(node, term, level)

# The intrinsic field r is left uncentred, so its mean is the first intercept, under a flat prior. Its edges
# give sd^-edges where the density has sd^-(n - 1), and the gamma's shape supplies the difference.
sids <- infant_deaths()
edges <- which(sids$adjacency == 1 & upper.tri(sids$adjacency), arr.ind = TRUE)
variances <- diag(MASS::ginv(diag(rowSums(sids$adjacency)) - sids$adjacency))
shown <- seq(5, 100, 5)
record(
  "two-diseases.csv",
  "model {
    for (e in 1:edges) { zero[e] ~ dnorm(r[from[e]] - r[to[e]], typical / sd^2) }
    for (i in 1:n) {
      r[i] ~ dunif(-20, 20)
      v[i] ~ dnorm(0, 1)
      early[i] ~ dpois(early_expected[i] * exp(r[i]))
      late[i] ~ dpois(late_expected[i] * exp(level + scale * r[i] + own_sd * v[i]))
    }
    sd ~ dgamma(1 + edges - (n - 1), -log(0.01))
    own_sd ~ dexp(-log(0.01))
    scale ~ dnorm(1, 1)
    level ~ dunif(-20, 20)
    early_intercept <- mean(r)
    late_intercept <- level + scale * early_intercept
    u <- r - early_intercept
  }",
  list(
    n = 100, edges = nrow(edges), from = edges[, 1], to = edges[, 2], zero = numeric(nrow(edges)),
    typical = exp(mean(log(variances))), early = sids$early$deaths, late = sids$late$deaths,
    early_expected = sids$early$expected, late_expected = sids$late$expected
  ),
  list(r = sin(1:100) / 5, sd = 0.4, own_sd = 0.2, scale = 1, level = 0),
  rbind(
    named(c("early_intercept", "late_intercept"), c("early.(Intercept)", "late.(Intercept)")),
    named(c("sd", "scale", "own_sd"), c("common.sd", "late.common.scale", "late.iid(county).sd")),
    named(paste0("u[", shown, "]"), "common", shown)
  ),
  iterations = 80000, thin = 4
)

# A Weibull likelihood is a Poisson one in the cumulative hazard, times shape^deaths, which joins the
# shape's Gamma(2, 1) prior.
liver <- liver_patients()
shown <- seq(20, 300, 40)
record(
  "marker-survival.csv",
  "model {
    for (k in 1:visits) { y[k] ~ dnorm(a[id[k]] + b[id[k]] * year[k], 1 / noise^2) }
    for (i in 1:n) {
      a[i] ~ dnorm(beta[1], 1 / sd[1]^2)
      u[i] <- a[i] - beta[1]
      b[i] ~ dnorm(beta[2] + rho * sd[2] / sd[1] * u[i], 1 / (sd[2]^2 * (1 - rho^2)))
      w[i] <- b[i] - beta[2]
      dead[i] ~ dpois(time[i]^shape * exp(beta[3] + beta[4] * age[i] + scale[1] * u[i] + scale[2] * w[i]))
    }
    for (j in 1:4) { beta[j] ~ dnorm(0, 0.01) }
    for (j in 1:2) {
      sd[j] ~ dexp(-log(0.01) / 3)
      scale[j] ~ dnorm(0, 0.01)
    }
    noise ~ dexp(-log(0.01) / 3)
    rho ~ dunif(-1, 1)
    shape ~ dgamma(2 + deaths, 1)
  }",
  with(liver, list(
    visits = nrow(visits), n = nrow(patients), y = visits$log_bili, id = visits$id, year = visits$year,
    dead = patients$dead, time = patients$time, age = patients$age, deaths = sum(patients$dead)
  )),
  list(beta = c(0.5, 0.2, -1, 0.5), sd = c(1, 0.2), scale = c(1, 5), noise = 0.4, rho = 0.3, shape = 2),
  rbind(
    named(paste0("beta[", 1:2, "]"), c("marker.(Intercept)", "marker.year")),
    named(paste0("beta[", 3:4, "]"), c("death.(Intercept)", "death.age")),
    named(c("sd[1]", "sd[2]"), "patient.sd", c("(Intercept)", "year")),
    named("rho", "patient.cor", "(Intercept),year"),
    named(c("scale[1]", "scale[2]"), c("death.patient.scale", "death.patient.2.scale")),
    named(c("noise", "shape"), c("marker.gaussian.sd", "death.weibull.shape")),
    named(paste0("u[", shown, "]"), "patient", paste0(shown, ",(Intercept)")),
    named(paste0("w[", shown, "]"), "patient", paste0(shown, ",year"))
  ),
  iterations = 40000, thin = 4
)
