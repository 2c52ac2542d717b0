# Simulated models. Each of `inputs` takes a size and gives a formula, data and a family.

input <- function(formula, data, family = poisson()) list(formula = formula, data = data, family = family)

counts <- function(eta) rpois(length(eta), exp(0.7 + eta))

# About `size` regions with irregular numbers of neighbours.
map_of <- function(size) {
  side <- ceiling(sqrt(size))
  cell <- matrix(seq_len(side^2), side)
  diagonals <- cbind(c(cell[-1, -1]), c(cell[-side, -side]))
  edges <- rbind(
    cbind(c(cell[-1, ]), c(cell[-side, ])), cbind(c(cell[, -1]), c(cell[, -side])),
    diagonals[runif(nrow(diagonals)) < 0.8, ]
  )
  edges <- edges[pmax(edges[, 1], edges[, 2]) <= size, ]
  places <- data.frame(
    region = seq_len(size), x = c(row(cell))[1:size] / side, y = c(col(cell))[1:size] / side
  )
  list(graph = lapwing::as_graph(data.frame(from = edges[, 1], to = edges[, 2])), places = places)
}

# A smooth random surface of unit sd over the unit square.
surface <- function(x, y, frequency = 12) {
  waves <- lapply(1:40, function(k) cos(frequency * (rt(1, 4) * x + rt(1, 4) * y) + runif(1, 0, 2 * pi)))
  Reduce(`+`, waves) / sqrt(20)
}

autoregression <- function(size, rho = 0.85) {
  c(stats::filter(rnorm(size, sd = sqrt(1 - rho^2)), rho, "recursive"))
}

grouped <- function(rows, levels = max(10, rows / 25)) {
  d <- data.frame(x1 = rnorm(rows), x2 = runif(rows), g = factor(sample(levels, rows, replace = TRUE)))
  d$eta <- 0.4 * d$x1 - 0.5 * d$x2 + rnorm(nlevels(d$g), sd = 0.6)[d$g]
  d
}

sloped <- function(rows, levels) {
  d <- grouped(rows, levels)
  d$eta <- d$eta + rnorm(levels, sd = 0.3)[d$g] * d$x1
  d
}

smoothed <- function(rows, count = 2) {
  d <- list2DF(setNames(replicate(count, runif(rows), simplify = FALSE), paste0("x", seq_len(count))))
  d$eta <- sin(7 * d$x1) + 3 * (d$x2 - 0.5)^2
  for (k in seq_len(count)[-(1:2)]) d$eta <- d$eta + cos(k * d[[k]] + k) / 2
  d
}

with_response <- function(d, family) {
  d$y <- switch(family,
    gaussian = rnorm(nrow(d), d$eta),
    poisson = counts(d$eta),
    binomial = rbinom(nrow(d), 1, plogis(d$eta))
  )
  d
}

series <- function(formula) {
  function(size) input(formula, data.frame(t = seq_len(size), y = counts(0.6 * autoregression(size))))
}

regions <- function(formula, years = 1) {
  function(size) {
    map <- map_of(size)
    d <- merge(map$places, data.frame(year = seq_len(years)))
    d$count <- counts(0.4 * surface(d$x, d$y + d$year / 200) + rnorm(size, sd = 0.15)[d$region] + 1)
    environment(formula) <- list2env(map)
    input(formula, d)
  }
}

# A mesh of about `size` vertices, with as many points.
field <- function(formula, years = 1) {
  function(size) {
    d <- data.frame(x = runif(size * years), y = runif(size * years), year = seq_len(years))
    d$z <- rnorm(nrow(d), surface(d$x + d$year / 30, d$y), 0.5)
    mesh <- lapwing::mesh_2d(d[c("x", "y")], max_edge = 1.75 / sqrt(size), cutoff = 1 / sqrt(size))
    environment(formula) <- list2env(list(mesh = mesh))
    input(formula, d, gaussian())
  }
}

inputs <- list(
  rows = function(size) {
    input(y ~ x1 + x2 + (1 | g), with_response(grouped(size, 1000), "binomial"), binomial())
  },
  iid = function(size) input(y ~ x1 + x2 + (1 | g), with_response(grouped(5 * size, size), "poisson")),
  slopes = function(size) input(y ~ x1 + x2 + (1 + x1 | g), with_response(sloped(8 * size, size), "poisson")),
  crossed = function(size) {
    d <- transform(grouped(15 * size, size), h = sample(size / 5, 15 * size, replace = TRUE))
    d$eta <- d$eta + rnorm(size / 5, sd = 0.4)[d$h]
    input(y ~ x1 + (1 | g) + (1 | h), with_response(d, "gaussian"), gaussian())
  },
  rw1 = series(y ~ rw1(t)),
  rw2 = function(size) input(y ~ rw2(x1) + rw2(x2), with_response(smoothed(size), "poisson")),
  ar1 = series(y ~ ar1(t)),
  ar = series(y ~ ar(t, order = 2)),
  ou = series(y ~ ou(t)),
  seasonal = series(y ~ ar1(t) + seasonal(t, period = 7)),
  besag = regions(count ~ besag(region, graph = graph)),
  bym2 = regions(count ~ bym2(region, graph = graph)),
  leroux = regions(count ~ leroux(region, graph = graph)),
  car = regions(count ~ car(region, graph = graph)),
  rw2d = regions(count ~ rw2d(x, y)),
  generic = function(size) {
    precision <- Matrix::bandSparse(
      size, k = 0:1, diagonals = list(rep(2.1, size), rep(-1, size)), symmetric = TRUE
    )
    series(y ~ generic(t, precision = precision))(size)
  },
  matern = field(z ~ matern(x, y, mesh = mesh)),
  matern_by_ar1 = field(z ~ matern(x, y, mesh = mesh, group = ar1(year)), years = 8),
  besag_by_iid = function(size) {
    regions(count ~ besag(region, graph = graph, group = iid(year)), years = size)(200)
  },
  interaction = regions(
    count ~ rw1(year) + besag(region, graph = graph) +
      besag(region, graph = graph, group = rw1(year), name = "both"),
    years = 20
  )
)
