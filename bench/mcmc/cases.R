# Real data sets, each with one exact posterior written twice: `fit` for lapwing, `exact` for the sampler.
# A case is `hard` if it has binary pairs or one binary row for each node, near separation or t errors.

case <- function(about, data, fit, exact, hard = FALSE) {
  list(about = about, data = function() data, fit = fit, exact = exact, hard = hard)
}
pc <- function(upper) prior_pc_sd(upper, 0.01)
vague_lgm <- function(..., sd = 10) {
  lgm(..., prior = prior_normal(0, sd), prior_intercept = prior_normal(0, sd))
}
level_lgm <- function(...) lgm(..., prior_intercept = prior_normal(0, 10))

bacteria <- function() transform(MASS::bacteria, y = as.numeric(y == "y"), time = (week - 4) / 4)
aggression <- function(people, kinds) {
  d <- lme4::VerbAgg
  d <- droplevels(d[as.integer(d$id) %in% people & d$mode %in% kinds, ])
  transform(d, y = as.numeric(d$r2 == "Y"), anger = (d$Anger - 20) / 5)
}
lattice_laplacian <- function(side) {
  line <- crossprod(diff(diag(side)))
  kronecker(line, diag(side)) + kronecker(diag(side), line)
}

cases <- list(
  pairs = case(
    "`MASS::bacteria`, first and last visits: binary pairs", hard = TRUE,
    subset(bacteria(), !duplicated(ID) | !duplicated(ID, fromLast = TRUE)),
    function(d) vague_lgm(y ~ ap + time + iid(ID, sd = pc(10)), d, binomial()),
    function(d) posterior(~ ap + time, d, binomial_rows(d$y), iid_term("ID", d$ID, 10))
  ),
  iris = case(
    "`iris`, two species: nearly separated, four covariates", hard = TRUE,
    data.frame(scale(iris[51:150, 1:4]), y = rep(0:1, each = 50)),
    function(d) vague_lgm(y ~ ., d, binomial()),
    function(d) posterior(y ~ ., d, binomial_rows(d$y))
  ),
  chicks = case(
    "`ChickWeight` above 120 g on four days: nearly separated clusters", hard = TRUE,
    transform(subset(ChickWeight, Time %in% c(6, 10, 14, 18)), y = 1 * (weight > 120), time = Time / 4 - 3),
    function(d) vague_lgm(y ~ time + Diet + iid(Chick, sd = pc(10)), d, binomial()),
    function(d) posterior(~ time + Diet, d, binomial_rows(d$y), iid_term("Chick", d$Chick, 10))
  ),
  geyser = case(
    "`MASS::geyser`, 100 eruptions, long or short: binary AR(1)", hard = TRUE,
    data.frame(y = as.numeric(MASS::geyser$duration[1:100] > 3), t = 1:100),
    function(d) level_lgm(y ~ ar1(t, sd = pc(5), rho = prior_beta(2, 2)), d, binomial()),
    function(d) posterior(~1, d, binomial_rows(d$y), ar1_term("t", d$t, 5, 2, 2))
  ),
  slopes = case(
    "`MASS::bacteria`: binary, correlated slopes", bacteria(),
    function(d) {
      vague_lgm(y ~ ap + time + iid(ID, effects = ~ 1 + time, sd = pc(5), cor = prior_lkj(2)), d, binomial())
    },
    function(d) posterior(~ ap + time, d, binomial_rows(d$y), slope_term("ID", d$ID, "time", d$time, 5, 2))
  ),
  orthodont = case(
    "`nlme::Orthodont`: Student t with unknown df, random intercepts", hard = TRUE,
    transform(as.data.frame(nlme::Orthodont), age = age - 11, y = distance - 24),
    function(d) {
      vague_lgm(y ~ age * Sex + iid(Subject, sd = pc(10)), d, family_student(prior_gamma(2, 0.1), pc(10)))
    },
    function(d) {
      df <- list(value = function(t) 2 + exp(t), start = 3)
      df$log_prior <- function(t) dgamma(2 + exp(t), 2, 0.1, log = TRUE) + t
      family <- likelihood(
        "student",
        lgamma((df + 1) / 2) - lgamma(df / 2) - log(sd^2 * (df - 2)) / 2 -
          (df + 1) / 2 * log(1 + (y - eta)^2 / (sd^2 * (df - 2))),
        d["y"], df = df, sd = exponential_sd(10)
      )
      posterior(~ age * Sex, d, family, iid_term("Subject", d$Subject, 10, centring = 1))
    }
  ),
  ships = case(
    "`MASS::ships`: Poisson, five sds with 2 to 34 levels",
    transform(subset(MASS::ships, service > 0), build = paste(type, year), row = seq_along(type)),
    function(d) {
      level_lgm(
        incidents ~ offset(log(service)) + iid(type, sd = pc(1)) + iid(year, sd = pc(1)) +
          iid(period, sd = pc(1)) + iid(build, sd = pc(1)) + iid(row, sd = pc(1)),
        d, poisson()
      )
    },
    function(d) {
      terms <- lapply(c("type", "year", "period", "build", "row"), function(g) iid_term(g, d[[g]], 1))
      do.call(posterior, c(list(~1, d, poisson_rows(d$incidents), offset = log(d$service)), terms))
    }
  ),
  bacteria = case(
    "`MASS::bacteria`: binary clusters of 2 to 5", bacteria(),
    function(d) vague_lgm(y ~ trt + time + iid(ID, sd = pc(5)), d, binomial()),
    function(d) posterior(~ trt + time, d, binomial_rows(d$y), iid_term("ID", d$ID, 5))
  ),
  rats = case(
    "`survival::rats`: Weibull, a frailty for each litter", transform(survival::rats, time = time / 100),
    function(d) {
      formula <- survival::Surv(time, status) ~ rx + sex + iid(litter, sd = pc(3))
      vague_lgm(formula, d, family_weibull(shape = prior_gamma(2, 0.5)))
    },
    function(d) {
      family <- likelihood(
        "weibull", status * (log(shape) + (shape - 1) * log_time + eta) - exp(eta + shape * log_time),
        list(status = d$status, log_time = log(d$time)), shape = gamma_hyper(2, 0.5)
      )
      posterior(~ rx + sex, d, family, iid_term("litter", d$litter, 3))
    }
  ),
  cbpp = case(
    "`lme4::cbpp`: binomial, herds and one effect for each row", transform(lme4::cbpp, row = seq_along(herd)),
    function(d) {
      formula <- cbind(incidence, size - incidence) ~ period + iid(herd, sd = pc(3)) + iid(row, sd = pc(3))
      vague_lgm(formula, d, binomial())
    },
    function(d) {
      family <- binomial_rows(d$incidence, d$size)
      posterior(~period, d, family, iid_term("herd", d$herd, 3), iid_term("row", d$row, 3))
    }
  ),
  crossed = case(
    "`lme4::VerbAgg`, 30 people by 12 items: binary, crossed", aggression(1:30, "do"),
    function(d) vague_lgm(y ~ anger + situ + iid(id, sd = pc(5)) + iid(item, sd = pc(5)), d, binomial()),
    function(d) {
      terms <- list(iid_term("id", d$id, 5, centring = 0.5), iid_term("item", d$item, 5, centring = 0.5))
      do.call(posterior, c(list(~ anger + situ, d, binomial_rows(d$y)), terms))
    }
  ),
  redwood = case(
    "`spatstat.data::redwood` in 12 by 12 cells: sparse counts, Besag field",
    with(unclass(spatstat.data::redwood), data.frame(
      cell = 1:144, count = tabulate(ceiling(12 * x) + 12 * (ceiling(-12 * y) - 1), 144)
    )),
    function(d) {
      graph <- as_graph(1 * (lattice_laplacian(12) < 0))
      level_lgm(count ~ besag(cell, graph = graph, sd = pc(3)), d, poisson())
    },
    function(d) {
      posterior(~1, d, poisson_rows(d$count), intrinsic_term("besag(cell)", d$cell, lattice_laplacian(12), 3))
    }
  ),
  coal = case(
    "`boot::coal` by year: sparse counts, AR(1)",
    data.frame(year = 1851:1962, count = tabulate(floor(boot::coal$date) - 1850, 112)),
    function(d) level_lgm(count ~ ar1(year, sd = pc(3), rho = prior_beta(5, 1.5)), d, poisson()),
    function(d) posterior(~1, d, poisson_rows(d$count), ar1_term("year", d$year, 3, 5, 1.5))
  ),
  ordinal = case(
    "`lme4::VerbAgg`, 20 other people: three ordered answers", aggression(31:50, "want"),
    function(d) vague_lgm(resp ~ btype + iid(id, sd = pc(5)), d, family_ordinal(prior_gamma(2, 1))),
    function(d) {
      # F(gap - eta) - F(-eta) = F(gap - eta) F(eta) (1 - exp(-gap)) for the logistic F.
      family <- likelihood(
        "ordinal",
        no * -log(1 + exp(eta)) - yes * log(1 + exp(gap - eta)) +
          perhaps * (log(1 - exp(-gap)) - log((1 + exp(eta - gap)) * (1 + exp(-eta)))),
        list(no = d$resp == "no", perhaps = d$resp == "perhaps", yes = d$resp == "yes"),
        gap = gamma_hyper(2, 1)
      )
      posterior(~btype, d, c(family, hyper_levels = "perhaps"), iid_term("id", d$id, 5, centring = 0.5))
    }
  ),
  owls = case(
    "`glmmTMB::Owls`, visits by females: zero-inflated Poisson, correlated slopes",
    with(subset(glmmTMB::Owls, SexParent == "Female"), data.frame(
      y = SiblingNegotiation, fed = (FoodTreatment == "Satiated") - 0.5, nest = factor(Nest), logBroodSize
    )),
    function(d) {
      vague_lgm(
        y ~ fed + offset(logBroodSize) + iid(nest, effects = ~ 1 + fed, sd = pc(2), cor = prior_lkj(2)),
        d, family_poisson(zero_inflation = prior_beta(1, 1))
      )
    },
    function(d) {
      family <- likelihood(
        "poisson",
        zero * log(zero_inflation + (1 - zero_inflation) * exp(-exp(eta))) +
          (1 - zero) * (log(1 - zero_inflation) + y * eta - exp(eta)),
        list(y = d$y, zero = d$y == 0), zero_inflation = beta_hyper(1, 1)
      )
      posterior(~fed, d, family, slope_term("nest", d$nest, "fed", d$fed, 2, 2), offset = d$logBroodSize)
    }
  ),
  ticks = case(
    "`lme4::grouseticks` in 1997: Poisson, nested, one effect for each row",
    transform(droplevels(subset(lme4::grouseticks, YEAR == "97")), height = cHEIGHT / 50),
    function(d) {
      vague_lgm(
        TICKS ~ height + iid(LOCATION, sd = pc(3)) + iid(BROOD, sd = pc(3)) + iid(INDEX, sd = pc(3)),
        d, poisson()
      )
    },
    function(d) {
      terms <- lapply(c("LOCATION", "BROOD", "INDEX"), function(g) iid_term(g, d[[g]], 3))
      do.call(posterior, c(list(~height, d, poisson_rows(d$TICKS)), terms))
    }
  )
)

chosen_cases <- function(wanted) {
  unknown <- setdiff(wanted, names(cases))
  if (length(unknown)) stop("no such case: ", toString(unknown))
  if (length(wanted)) cases[wanted] else cases
}
reference_path <- function(name) file.path("bench/mcmc/reference", paste0(name, ".csv"))
