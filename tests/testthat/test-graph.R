path_graph <- c("4", "1 1 2", "2 2 1 3", "3 1 2", "4 0")

read_bytes <- function(bytes, open = file) {
  path <- tempfile()
  on.exit(unlink(path))
  connection <- open(path, "wb")
  writeBin(bytes, connection)
  close(connection)
  read_graph(path)
}

read_text <- function(lines, ...) read_bytes(charToRaw(paste(lines, collapse = "\n")), ...)

test_that("graph files read alike in every form", {
  graph <- read_text(path_graph)
  expect_identical(unclass(graph), list(
    size = 4L, from = 1:2, to = 2:3, names = NULL, component = c(1L, 1L, 1L, 2L)
  ))
  expect_identical(read_text(c("4", "3 0", "1 2 2 0", "0 1 1", "2 1 1")), graph)
  expect_identical(
    read_text(c("\ufeff# caf\u00e9\r", "4 1\t1\r", "", "2 2 2 1 # two", "3 3 1 2 4 0\r")), graph
  )
  expect_identical(read_text(path_graph, gzfile), graph)
  binary <- writeBin(c(-1L, scan(text = path_graph, what = 0L, quiet = TRUE)), raw(), endian = "little")
  expect_identical(read_bytes(binary), graph)
  expect_identical(read_bytes(binary, gzfile), graph)
})

test_that("faulty graph files are refused by name", {
  refused <- function(lines, why) expect_error(read_text(lines), why, class = "lapwing_error_input")
  refused(c("2", "1 1 2", "2 0"), "asymmetric.*1 -> 2")
  refused(c(path_graph, "3 1 2"), "repeated record for region 3")
  refused(c("2", "1 1 7", "2 0"), "neighbour out of range.*7 of region 1")
  refused(c("2", "1 0", "5 0"), "region out of range")
  refused(path_graph[1:4], "cut short")
  refused(c("2", "1 1 2", "2 1"), "cut short")
  refused(c("99999999999", "1 0"), "absurd")
  refused(c("2", "1 1 b"), "`b` on line 2")
  refused("", "empty")
  expect_error(read_graph(tempfile()), "existing", class = "lapwing_error_input")
})

test_that("damaged graph files give a valid graph or an input error", {
  set.seed(1)
  text <- charToRaw(paste(path_graph, collapse = "\n"))
  binary <- writeBin(c(-1L, scan(text = path_graph, what = 0L, quiet = TRUE)), raw(), endian = "little")
  sound <- vapply(seq_len(600), function(trial) {
    bytes <- if (trial %% 3) text else binary
    at <- sample(length(bytes), sample(3, 1))
    bytes[at] <- sample(c(charToRaw("0123459 -e#\n"), as.raw(c(0, 1, 127, 128, 255))), length(at))
    if (trial %% 5 == 0) bytes <- bytes[seq_len(at[1])]
    graph <- tryCatch(read_bytes(bytes), lapwing_error_input = function(error) NULL)
    is.null(graph) || all(graph$from >= 1, graph$from < graph$to, graph$to <= graph$size)
  }, NA)
  expect_true(all(sound))
})

test_that("matrices, lists and edge tables give the same graph", {
  graph <- read_text(path_graph)
  adjacency <- diag(4)
  adjacency[cbind(c(1, 2, 2, 3), c(2, 1, 3, 2))] <- 1
  expect_identical(as_graph(adjacency), graph)
  expect_identical(as_graph(`dimnames<-`(adjacency, list(4:1, 4:1))), graph)
  expect_identical(as_graph(structure(list(2L, c(1L, 3L), 2L, 0L), class = "nb")), graph)
  named <- as_graph(graph, names = letters[1:4])
  expect_identical(as_graph(`dimnames<-`(adjacency, list(letters[1:4], letters[1:4]))[, 4:1]), named)
  expect_identical(as_graph(data.frame(c("b", "b", "a"), factor(c("a", "c", "b"))), letters[1:4]), named)
  expect_error(as_graph(upper.tri(adjacency)), "asymmetric")
  expect_error(as_graph(data.frame(from = 37001, to = 37003)), "`names`")
  expect_output(print(named), "1 connected component of 3 regions.*1 island: d")
  skip_if_not_installed("Matrix")
  expect_identical(as_graph(Matrix::Matrix(adjacency, sparse = TRUE)), graph)
  expect_identical(as_graph(Matrix::sparseMatrix(1:2, 2:3, dims = c(4, 4), symmetric = TRUE)), graph)
})

test_that("polygons and components agree with spdep", {
  skip_if_not_installed("spdep")
  nc <- north_carolina()[-seq(1, 100, by = 2), ]
  graph <- as_graph(nc, names = "NAME")
  neighbours <- suppressWarnings(spdep::poly2nb(nc))
  expect_identical(graph[c("from", "to")], as_graph(neighbours)[c("from", "to")])
  expect_identical(graph$component, spdep::n.comp.nb(neighbours)$comp.id)
  expect_identical(graph$names, nc$NAME)
})

test_that("regions match by name, else by number, and factors by label", {
  graph <- read_text(path_graph)
  expect_identical(match_regions(graph, factor(c(4, 2, 4)), "r"), c(4L, 2L, 4L))
  expect_identical(match_regions(as_graph(graph, c(1e5, 3, 2, 1)), c(1, 1e5), "r"), c(4L, 1L))
  expect_identical(match_regions(as_graph(graph, letters[1:4]), factor(c("d", "b")), "r"), c(4L, 2L))
  expect_error(match_regions(graph, c(0, 1, 2.5), "r"), "`r`.*0, 2.5.*from 1 to 4")
  expect_error(match_regions(as_graph(graph, letters[1:4]), c("a", "z"), "r"), "not in the graph: z")
})
