# The anchors of one rw2(): where they go, whether they suffice, and the cubics through them.

# In bandwidths, the spacing that anchors are given and the most that a fit may end with.
anchor_spacing <- 0.6
anchor_spacing_limit <- 1
# The most that the detail between anchors may be worth to the log likelihood, as a variance.
anchor_detail_limit <- 0.1

# From the log likelihood's `slope` and `curvature` at each node, and the second differences' `variance` q.
# With a curvature W within a distance b, the walk is a smoother whose `bandwidth` b solves q b^3 W / 2 = 1.
walk_evidence <- function(slope, curvature, variance) {
  size <- length(slope)
  running <- c(0, cumsum(curvature))
  nodes <- seq_len(size)
  bandwidth <- size / 8
  for (reach in 2^(0:log2(size / 4))) {
    within <- running[pmin.int(nodes + reach, size) + 1] - running[pmax.int(nodes - reach, 1)]
    bandwidth <- pmin.int(bandwidth, pmax.int(reach, (variance * within / 2)^(-1 / 3), na.rm = TRUE))
  }
  list(slope = slope, is_observed = curvature > 0, variance = variance, bandwidth = bandwidth)
}

# Nodes' numbers, the first and the last among them. NULL if they would spare too few of those with rows.
place_anchors <- function(walk) {
  size <- length(walk$bandwidth)
  count <- cumsum(c(0, pmin.int(1 / (anchor_spacing * walk$bandwidth[-1L]), 1)))
  steps <- seq.int(0, count[size], length.out = ceiling(count[size]) + 1)
  anchors <- unique(findInterval(steps, (count[-1L] + count[-size]) / 2) + 1L)
  observed <- which(walk$is_observed)
  if (length(unique(findInterval(observed, anchors))) < 0.7 * length(observed)) anchors
}

# The spacing bounds what noise can make of the missing detail. A signal that is too fine for the anchors
# shows in slope'(x - Sx), for their interpolation S. Its prior variance follows since x is its second
# differences summed twice.
are_close_enough <- function(anchors, walk) {
  between <- seq_along(walk$bandwidth)[-anchors]
  spacing <- diff(anchors)[findInterval(between, anchors)] / walk$bandwidth[between]
  interpolation <- through_anchors(anchors, length(walk$slope))
  missed <- walk$slope - sparse_times(sparse_transpose(interpolation), walk$slope)
  detail <- walk$variance * sum(cumsum(cumsum(missed))^2)
  isTRUE(all(spacing < anchor_spacing_limit) && detail < anchor_detail_limit)
}

# Each node as the cubic through its four nearest anchors. Anchors, and nodes beyond them, are themselves.
through_anchors <- function(anchors, size) {
  is_own <- rep(TRUE, size)
  is_own[anchors[1L]:anchors[length(anchors)]] <- FALSE
  is_own[anchors] <- TRUE
  between <- which(!is_own)
  first <- pmin.int(pmax.int(findInterval(between, anchors) - 1L, 1L), length(anchors) - 3L)
  at <- lapply(0:3, function(k) anchors[first + k])
  weights <- rep(list(1), 4L)
  for (k in 1:4) for (other in at[-k]) weights[[k]] <- weights[[k]] * (between - other) / (at[[k]] - other)
  cubics <- sparse_matrix(rep(between, 4L), unlist(at), unlist(weights), c(size, size))
  sparse_add(cubics, sparse_matrix(which(is_own), which(is_own), 1, c(size, size)))
}
