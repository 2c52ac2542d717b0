# What ten times the size costs: in a new process's first fit, and in the median of three more. Both sizes are
# measured in the same way, and on three data sets, since the number of evaluations varies with the data.
sizes <- c(rows = 1e5, iid = 2e4, ar1 = 5e4, besag_by_iid = 10, matern = 5000)

cost_of <- function(name, size) {
  apply(vapply(seed + 0:2, function(seed) in_new_process(name, size, seed, 3), numeric(3)), 1, median)
}

costs <- c("first fit, s", "MB", "later fits, s")
table_head("model", "size", costs, paste(costs, "at 10 times"), paste("ratio:", c("first", "MB", "later")))
for (name in names(sizes)) {
  costs <- lapply(sizes[[name]] * c(1, 10), cost_of, name = name)
  table_row(name, sizes[[name]], unlist(costs), costs[[2]] / costs[[1]])
}
