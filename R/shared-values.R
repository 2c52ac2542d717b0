# The values and design of a part whose term may be shared: averaged over points, or one effect alone.

# The indices of a shared term may be matrices, with a column for each of the points over which a row
# averages. This gives the values of all points, one column after another.
point_values <- function(part) {
  points <- max(1L, vapply(part$values[part$indices], NCOL, 0L))
  if (points == 1L) return(part$values)
  rows <- rep(seq_len(NROW(part$values[[1L]])), points)
  Map(part$values, seq_along(part$values) %in% part$indices, f = function(value, is_index) {
    if (!is_index || NCOL(value) == 1L) return(take_rows(value, rows))
    if (ncol(value) != points) abort("The indices of `shared(\"", part$label, "\")` differ in their columns.")
    as.vector(value)
  })
}

# A part's design on its block's nodes.
block_entries <- function(block, part, size) {
  values <- point_values(part)
  entries <- withCallingHandlers(block_design(block, values), lapwing_error_location = function(e) {
    rows <- (e$rows - 1L) %% size + 1L
    e$reword(unique(part$data_rows[rows] %||% rows))
  })
  if (!is.null(part$effect)) entries <- keep_effect(entries, block, part)
  if (entries$dim[1L] == size) return(entries)
  list(i = (entries$i - 1L) %% size + 1L, j = entries$j, x = entries$x * size / entries$dim[1L])
}

keep_effect <- function(entries, block, part) {
  effects <- unique(block_nodes(block)$coefficient)
  if (is.null(effects)) abort("`", block$label, "` has no `effects` for `shared()` to pick from.")
  check_option(part$effect, "effect", effects)
  effect <- (entries$j - 1L) %/% working_structure(block$sides$main)$size %% length(effects) + 1L
  sparse_entries(entries, effects[effect] == part$effect)
}

# The values of all the parts that use one term, one after another. Covariates that only multiply the term
# set the unit of its default prior, and stay those of the first part, which defined it.
pool_values <- function(parts) {
  values <- unname(lapply(parts, point_values))
  pooled <- lapply(names(values[[1L]]), function(name) {
    columns <- lapply(values, `[[`, name)
    if (startsWith(name, "effect.") || (name == "by" && is.numeric(columns[[1L]]))) return(columns[[1L]])
    if (length(dim(columns[[1L]])) == 2L) return(do.call(rbind, columns))
    if (is_geometry(columns[[1L]])) columns <- lapply(columns, in_crs, known_crs(columns[[1L]]))
    is_factor <- vapply(columns, is.factor, NA)
    if (any(is_factor) && !all(is_factor)) columns <- lapply(columns, as.factor)
    do.call(c, columns)
  })
  stats::setNames(pooled, names(values[[1L]]))
}
