# Several rw2() terms meet in every row, so their nodes form one dense block of the factor, whose cost grows
# as its cube. But the data cannot see detail much finer than a walk's bandwidth. So the rows may read a walk
# from a few `anchors` (anchor-walk.R), and its other nodes drop out of the block. They keep their place in
# the prior and in the results. This file decides which walks get anchors.

# The model with some 35 anchors for each walk, for a pilot fit. NULL where anchors would not repay one.
with_pilot_anchors <- function(model) {
  parts <- anchorable_parts(model)
  if (length(parts) < 3L || all(lengths(lapply(model$hypers, `[[`, "prior")) == 0L)) return(NULL)
  response <- model$responses[[1L]]
  rows <- length(response$informative)
  # The rows share a unit of curvature equally, and at this sd that gives the pilot's number of anchors.
  pull <- cbind(0, tabulate(response$informative, length(response$rows)) / rows)
  walks <- lapply(parts, part_evidence, model, pull, sd = 17)
  # The longest walk is eliminated as a band. Against the block's cost stand twice the entries in each row,
  # and the pilot's own; the constants are from timings.
  observed <- vapply(walks, function(walk) sum(walk$is_observed), 0L)
  if ((sum(observed) - max(observed))^3 < 400 * (rows + 1000) * length(parts)^2) return(NULL)
  with_anchors(model, parts, lapply(walks, place_anchors))
}

# The model with the anchors that its pilot fit calls for.
with_fitted_anchors <- function(model, pilot) {
  parts <- anchorable_parts(model)
  with_anchors(model, parts, lapply(fitted_evidence(pilot, parts), function(walk) {
    anchors <- place_anchors(walk)
    if (length(anchors) && are_close_enough(anchors, walk)) anchors
  }))
}

# The model without those anchors that its fit shows to blur a walk. NULL if none do.
without_blurring_anchors <- function(model, fit) {
  anchors_of <- function(part) if (part$kind == "block") model$blocks[[part$source]]$sides$main$nodes$anchors
  parts <- Filter(function(part) length(anchors_of(part)), model$responses[[1L]]$parts)
  if (length(parts) == 0L) return(NULL)
  blurs <- !mapply(are_close_enough, lapply(parts, anchors_of), fitted_evidence(fit, parts))
  if (any(blurs)) with_anchors(model, parts[blurs], vector("list", sum(blurs)))
}

with_anchors <- function(model, parts, anchors) {
  for (k in seq_along(parts)) model$blocks[[parts[[k]]$source]]$sides$main$nodes$anchors <- anchors[[k]]
  model
}

without_anchors <- function(model) {
  for (k in seq_along(model$blocks)) model$blocks[[k]]$sides$main$nodes$anchors <- NULL
  model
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

# The evidence on each part's walk at the fit's predictors, with the walk's sd near its upper limit.
fitted_evidence <- function(fit, parts) {
  response <- fit$model$responses[[1L]]
  observed <- response$observed
  rows <- response$informative
  hypers <- hyper_means(fit)
  eta <- target_means(fit, predictor_targets(fit, response)) + (response$offset %||% 0)
  derivatives <- evaluate_family(observed, hypers[response$hyper_index], eta[rows], "derivatives", rows)
  pull <- matrix(0, length(eta), 2L)
  pull[rows, ] <- cbind(derivatives[, 2L], abs(derivatives[, 3L])) * (observed$weights[rows] %||% 1)
  lapply(parts, function(part) {
    k <- fit$model$blocks[[part$source]]$hyper_index
    marginal <- fit$posterior$hypers[[k]]
    part_evidence(part, fit$model, pull, if (is.null(marginal)) hypers[k] else grid_quantiles(marginal, 0.95))
  })
}

# `pull` has the slope and the curvature of each row's log likelihood.
part_evidence <- function(part, model, pull, sd) {
  side <- model$blocks[[part$source]]$sides$main
  nearest <- round(line_position(side$nodes, part$values[[1L]], part$label)) + 1
  sums <- sparse_times(group_sums(nearest, side$nodes$size, 1), pull)
  walk_evidence(sums[, 1L], sums[, 2L], sd^2 / side$scaling$variance)
}
