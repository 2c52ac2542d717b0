# What ten times the size costs, each fit in a new process.
sizes <- c(rows = 1e5, iid = 2e4, ar1 = 5e4, besag_by_iid = 10, matern = 5000)

table_head("model", "size", "seconds", "MB", "seconds at 10 times", "MB", "time ratio", "memory ratio")
for (name in names(sizes)) {
  costs <- lapply(sizes[[name]] * c(1, 10), function(size) in_new_process(name, size, seed))
  table_row(name, sizes[[name]], unlist(costs), costs[[2]] / costs[[1]])
}
