# Several rw2() terms meet in every row, so their nodes form one dense block of the factor, whose cost grows
# as its cube. But the data cannot see detail much finer than a walk's bandwidth. So the rows may read a walk
# from a few `anchors`, and its other nodes drop out of the block. They keep their place in the prior and in
# the results. This file decides which walks get anchors, and the engine (anchors.rs) where they go.

# For each rw2() that may have anchors: its `block`, its `size` and each informative row's `nearest` node.
anchorable_walks <- function(model) {
  parts <- anchorable_parts(model)
  if (length(parts) < 3L) return(list())
  lapply(parts, function(part) {
    nodes <- model$blocks[[part$source]]$sides$main$nodes
    position <- line_position(nodes, part$values[[1L]], part$label)[model$responses[[1L]]$informative]
    list(block = part$source, size = nodes$size, nearest = as.integer(position + 1.5))
  })
}

# The parts that are the only use of an rw2(), with no variable but its index.
anchorable_parts <- function(model) {
  response <- model$responses[[1L]]
  is_plain <- length(model$responses) == 1L && is.null(response$observed$expansion)
  if (length(model$blocks) < 3L || !is_plain) return(list())
  parts <- Filter(function(part) part$kind == "block", response$parts)
  sources <- vapply(parts, `[[`, 0L, "source")
  Filter(x = parts[!sources %in% sources[duplicated(sources)]], function(part) {
    length(part$values) == 1L && is_anchorable(model$blocks[[part$source]]$sides$main)
  })
}

is_anchorable <- function(side) {
  isTRUE(side$is_stiff) && !side$cyclic && is.null(side$given) && side$nodes$size > 50
}

# The model with some 35 anchors for each walk, for a pilot fit. NULL where anchors would not repay one.
with_pilot_anchors <- function(model, walks) {
  if (length(walks) == 0L || all(lengths(lapply(model$hypers, `[[`, "prior")) == 0L)) return(NULL)
  rows <- length(walks[[1L]]$nearest)
  # The rows share a unit of curvature equally, and at this sd that gives the pilot's number of anchors.
  walks <- survey_walks(model, walks, rep(17, length(walks)), numeric(rows), rep(1 / rows, rows))
  # The longest walk is eliminated as a band. Against the block's cost stand twice the entries in each row,
  # and the pilot's own; the constants are from timings.
  observed <- vapply(walks, `[[`, 0, "observed")
  if ((sum(observed) - max(observed))^3 >= 400 * (rows + 1000) * length(walks)^2) with_anchors(model, walks)
}

# The model with the anchors that its pilot fit calls for.
with_fitted_anchors <- function(model, walks, pilot) {
  with_anchors(model, Filter(function(walk) walk$suffice, survey_fit(pilot, walks)))
}

# The model without those anchors that its fit shows to blur a walk. NULL if none do.
without_blurring_anchors <- function(model, walks, fit) {
  walks <- lapply(walks, function(walk) c(walk, anchors = list(anchors_of(model, walk$block))))
  walks <- Filter(function(walk) length(walk$anchors), walks)
  if (length(walks) == 0L) return(NULL)
  blurred <- Filter(function(walk) !walk$suffice, survey_fit(fit, walks))
  if (length(blurred)) without_anchors(model, vapply(blurred, `[[`, 0L, "block"))
}

anchors_of <- function(model, block) model$blocks[[block]]$sides$main$nodes$anchors

with_anchors <- function(model, walks) {
  for (walk in walks) model$blocks[[walk$block]]$sides$main$nodes$anchors <- walk$anchors
  model
}

without_anchors <- function(model, blocks = seq_along(model$blocks)) {
  for (k in blocks) model$blocks[[k]]$sides$main$nodes$anchors <- NULL
  model
}

# The survey at the fit's predictors, with each walk's sd near its upper limit.
survey_fit <- function(fit, walks) {
  response <- fit$model$responses[[1L]]
  observed <- response$observed
  rows <- response$informative
  hypers <- hyper_means(fit)
  eta <- target_means(fit, predictor_targets(fit, response)) + (response$offset %||% 0)
  derivatives <- evaluate_family(observed, hypers[response$hyper_index], eta[rows], "derivatives", rows)
  derivatives <- derivatives * (observed$weights[rows] %||% 1)
  sds <- vapply(walks, function(walk) {
    k <- fit$model$blocks[[walk$block]]$hyper_index
    marginal <- fit$posterior$hypers[[k]]
    if (is.null(marginal)) hypers[k] else grid_quantiles(marginal, 0.95)
  }, 0)
  survey_walks(fit$model, walks, sds, derivatives[, 2L], abs(derivatives[, 3L]))
}

# For each walk: its `block`, its own or new `anchors`, whether they `suffice`, and how many nodes are
# `observed`. The `slope` and `curvature` are those of each informative row's log likelihood.
survey_walks <- function(model, walks, sds, slope, curvature) {
  for (k in seq_along(walks)) {
    walks[[k]]$variance <- sds[k]^2 / model$blocks[[walks[[k]]$block]]$sides$main$scaling$variance
  }
  found <- engine("survey_walks", list(walks = walks, slope = slope, curvature = curvature), threads = 0L)
  Map(function(walk, found) c(walk["block"], found), walks, found)
}

# A walk's design with each node as the cubic through its four nearest anchors.
through_anchors <- function(design, anchors) {
  engine("through_anchors", list(design = design, anchors = anchors), threads = 0L)
}
