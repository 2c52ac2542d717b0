set.seed(1)
surface <- function(x, y) sin(4 * x) + cos(3 * y)
cells <- expand.grid(x = (1:12 - 0.5) / 12, y = (1:12 - 0.5) / 12)
mesh <- mesh_2d(cells, max_edge = 0.2)

# Presence, and biomass where present, share a spatial field.
hauls <- data.frame(x = runif(200), y = runif(200))
hauls$seen <- rbinom(200, 1, plogis(1.5 * surface(hauls$x, hauls$y)))
hauls$kg <- rgamma(200, 4, 4 / exp(surface(hauls$x, hauls$y)))
caught <- hauls[hauls$seen == 1, ]
lgm(list(
  biomass = observe(kg ~ matern(x, y, mesh = mesh, name = "field"), caught, family_gamma()),
  presence = observe(seen ~ shared("field", scale = prior_normal(1, 1)), hauls, binomial())
))

# Preferential sampling: the field of the marks also drives where they were taken.
cells$count <- rpois(144, exp(surface(cells$x, cells$y) - 0.5))
marks <- cells[rep(1:144, cells$count), ]
marks$value <- surface(marks$x, marks$y) + rnorm(nrow(marks), sd = 0.3)
lgm(list(
  mark = observe(value ~ matern(x, y, mesh = mesh, name = "field"), marks),
  pattern = observe(count ~ shared("field", scale = prior_normal(0, 1)), cells, poisson())
))

# Points, and averages over strips: each row of the index matrices holds the points of one strip.
strips <- list(x = matrix(cells$x, 12), y = matrix(cells$y, 12))
strips$value <- rowMeans(surface(strips$x, strips$y)) + rnorm(12, sd = 0.05)
lgm(list(
  point = observe(value ~ matern(x, y, mesh = mesh, name = "field"), marks[1:40, ]),
  area = observe(value ~ shared("point.(Intercept)") + shared("field", x, y) - 1, strips)
))

# Two diseases share a spatial component.
if (requireNamespace("spData", quietly = TRUE)) {
  sids <- cbind(spData::nc.sids, id = 1:100)
  graph <- as_graph(spData::ncCR85.nb, names = 1:100)
  lgm(list(
    early = observe(
      SID74 ~ offset(log(BIR74)) + besag(id, graph = graph, name = "risk"), sids, poisson()
    ),
    late = observe(
      SID79 ~ offset(log(BIR79)) + shared("risk", scale = prior_normal(1, 1)), sids, poisson()
    )
  ))
}

# A covariate measured twice with error: the outcome depends on the true value, which is
# a's predictor.
people <- data.frame(id = 1:150, age = rnorm(150))
truth <- 0.5 * people$age + rnorm(150)
people$ill <- rbinom(150, 1, plogis(truth))
readings <- rbind(people, people)
readings$pressure <- truth + rnorm(300, sd = 0.5)
lgm(list(
  a = observe(pressure ~ age + iid(id), readings),
  b = observe(ill ~ shared("a", scale = prior_normal(0, 2)), people, binomial())
))

# A covariate with missing values, recorded to a known precision.
people$pressure <- replace(round(truth, 1), 1:30, NA)
lgm(list(
  a = observe(pressure ~ age + iid(id), people, family_gaussian(sd = 0.03)),
  b = observe(ill ~ shared("a", scale = prior_normal(0, 2)), people, binomial())
))

# Multinomial counts are Poisson counts that share a free level for each row.
votes <- data.frame(town = 1:40, size = rnorm(40))
votes[c("red", "green", "blue")] <- t(
  sapply(votes$size, function(s) rmultinom(1, 50, exp(c(0, s, -s / 2))))
)
lgm(list(
  red = observe(red ~ 0 + iid(town, sd = 100, name = "total"), votes, poisson()),
  green = observe(green ~ size + shared("total"), votes, poisson()),
  blue = observe(blue ~ size + shared("total"), votes, poisson())
))

if (requireNamespace("survival", quietly = TRUE)) {
  library(survival)
  visits <- transform(pbcseq[pbcseq$id <= 100, ], year = day / 365.25, time = futime / 365.25)
  patients <- visits[!duplicated(visits$id), ]
  marker <- observe(log(bili) ~ year + iid(id, effects = ~ 1 + year, name = "patient"), visits)
  vague <- prior_normal(0, 10)

  # Survival depends on the random intercept and slope of a marker.
  print(lgm(list(marker = marker, death = observe(
    Surv(time, status == 2) ~ shared("patient", effect = "(Intercept)", scale = vague) +
      shared("patient", year = 1, effect = "year", scale = vague),
    patients, family_weibull()
  ))))

  # Or on its current value, taken at the middle of each year at risk.
  years <- survSplit(Surv(time, status == 2) ~ id, patients, cut = 1:14)
  print(lgm(list(marker = marker, death = observe(
    Surv(tstart, time, event) ~ shared("marker", year = (tstart + time) / 2, scale = vague),
    years, family_weibull()
  ))))

  # Competing risks: a hazard for each cause, here with the same effect of bilirubin.
  lgm(list(
    death = observe(Surv(time, status == 2) ~ age + log(bili), patients, family_weibull()),
    transplant = observe(
      Surv(time, status == 1) ~ shared("death.log(bili)"), patients, family_weibull()
    )
  ))
}
