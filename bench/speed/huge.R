# Five million binary rows, a field on 250,000 vertices, and 3,107 regions interacting with 20 years.
sizes <- c(rows = 5e6, matern = 250000, interaction = 3107)

table_head("model", "size", "seconds", "MB")
for (name in names(sizes)) {
  size <- format(sizes[[name]], big.mark = ",", scientific = FALSE)
  table_row(name, size, in_new_process(name, sizes[[name]], seed))
}
