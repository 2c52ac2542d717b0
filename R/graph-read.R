#' Read a graph file
#'
#' Reads a neighbourhood graph in the format of R-INLA and `spdep::nb2INLA()`: the number of regions,
#' then for each region its number, how many neighbours it has, and their numbers.
#'
#' The file may number its regions from 0 or from 1; the graph always numbers them from 1. Records
#' may come in any order with line breaks anywhere, and `#` starts a comment. The file may be
#' compressed, or in R-INLA's binary form.
#'
#' @param path The file's path.
#' @param names The regions' names, in the order of their numbers.
#' @return An `lgm_graph`, as from [as_graph()].
#' @examples
#' path <- tempfile()
#' writeLines(c("4", "1 1 2", "2 2 1 3", "3 1 2", "4 0"), path)
#' read_graph(path)
#' @export
read_graph <- function(path, names = NULL) {
  if (!is.character(path) || length(path) != 1L || !utils::file_test("-f", path)) {
    abort(
      "`path` must name one existing graph file", if (is.character(path)) paste(", not", enumerate(path)),
      "."
    )
  }
  source <- paste("The graph file", backtick(path))
  unreadable <- function(problem) abort(source, " cannot be read: ", conditionMessage(problem), ".")
  content <- tryCatch(read_graph_content(path), warning = unreadable, error = unreadable)
  numbers <- if (is.character(content)) graph_numbers(content, source) else content
  name_regions(graph_from_records(numbers, source), names)
}

# The integers of a binary file, or the lines of a text file.
read_graph_content <- function(path) {
  connection <- gzfile(path, "rb")
  on.exit(close(connection))
  integers <- function(n) readBin(connection, "integer", n, size = 4L, endian = "little")
  if (!identical(integers(1L), -1L)) return(readLines(path, warn = FALSE))
  chunks <- list(integer())
  while (length(chunk <- integers(1e6))) chunks <- c(chunks, list(chunk))
  unlist(chunks)
}

graph_numbers <- function(lines, source) {
  lines <- gsub("^\ufeff|#.*", "", lines, useBytes = TRUE)
  words <- strsplit(gsub("\u00a0", " ", lines, fixed = TRUE, useBytes = TRUE), "[ \t\r\f]+", useBytes = TRUE)
  line <- rep(seq_along(words), lengths(words))
  words <- as.character(unlist(words))
  # R itself writes 100000 as 1e+05.
  bad <- which(!grepl("^(-?[0-9]+(\\.0*)?(e\\+?[0-9]+)?)?$", words, useBytes = TRUE))[1L]
  if (!is.na(bad)) {
    abort(
      source, " has ", backtick(strtrim(iconv(words[bad], "UTF-8", "ASCII", "byte"), 30L)), " on line ",
      line[bad],
      ". It must be plain UTF-8 text, with whole numbers between spaces and `#` before a comment."
    )
  }
  as.numeric(words[nzchar(words)])
}

graph_from_records <- function(numbers, source) {
  if (!length(numbers)) abort(source, " is empty.")
  if (anyNA(numbers)) abort(source, " holds a number that is out of range.")
  size <- numbers[1L]
  if (size < 1 || size > 1e8) abort(source, " starts with an absurd number of regions: ", size, ".")
  starts <- record_starts(numbers, source)
  ids <- numbers[starts]
  if (anyDuplicated(ids)) {
    abort(source, " has a repeated record for region ", enumerate(unique(ids[duplicated(ids)])), ".")
  }
  if (length(ids) != size) {
    problem <- if (length(ids) < size) " is cut short" else " is too long"
    abort(
      source, problem, ": it announces ", size, " regions, but has ", count_of(length(ids), "record"), "."
    )
  }
  first <- if (any(ids == 0)) 0 else 1
  labels <- seq_len(size) - 1 + first
  out_of_range <- function(what, found) {
    abort(
      source, " has a ", what, " out of range (", first, " to ", labels[size], "): ", enumerate(found), "."
    )
  }
  if (!all(ids %in% labels)) out_of_range("region", setdiff(ids, labels))
  counts <- numbers[starts + 1L]
  from <- rep(ids, counts)
  to <- numbers[sequence(counts, starts + 2L)]
  stray <- !to %in% labels
  if (any(stray)) out_of_range("neighbour", paste(to[stray], "of region", from[stray]))
  symmetric_graph(size, from + 1 - first, to + 1 - first, source, labels)
}

record_starts <- function(numbers, source) {
  is_start <- logical(length(numbers))
  at <- 2
  while (at <= length(numbers)) {
    count <- numbers[at + 1]
    if (is.na(count) || at + 1 + count > length(numbers)) {
      abort(
        source, " is cut short in the record of region ", numbers[at], ", or a count of neighbours is wrong."
      )
    }
    if (count < 0) abort(source, " gives region ", numbers[at], " a negative number of neighbours.")
    is_start[at] <- TRUE
    at <- at + 2 + count
  }
  which(is_start)
}
