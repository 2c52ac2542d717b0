# Each term, small and large. A size counts levels, times, regions or vertices; see bench/inputs.R.
sizes <- list(
  iid = c(100, 1e5), slopes = c(50, 1e4), crossed = c(100, 5000), rw1 = c(200, 1e5), rw2 = c(200, 1e5),
  ar1 = c(200, 1e5), ar = c(200, 1e5), ou = c(200, 1e5), seasonal = c(200, 2e4), generic = c(200, 1e5),
  besag = c(100, 1e4), bym2 = c(100, 1e4), leroux = c(100, 1e4), car = c(100, 1e4), rw2d = c(100, 1e4),
  matern = c(300, 2e4), matern_by_ar1 = c(100, 600), interaction = c(25, 400)
)

table_head("term", "size", "seconds", "size", "seconds")
for (name in names(sizes)) {
  table_row(name, unlist(lapply(sizes[[name]], function(size) {
    made <- inputs[[name]](size)
    c(size, seconds(function() fit_and_summarise(made)))
  })))
}
