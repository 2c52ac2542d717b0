# Draws the README's picture. From the repository's root: Rscript tools/readme-figure.R
library(lapwing)
ggplot2::theme_set(ggplot2::theme_minimal(10))

# Sudden infant deaths in the counties of North Carolina, 1974-78.
nc <- sf::read_sf(system.file("shape/nc.shp", package = "sf"))
nc$nonwhite <- nc$NWBIR74 / nc$BIR74
graph <- as_graph(nc, names = "NAME")
fit <- lgm(SID74 ~ offset(log(BIR74)) + rw2(nonwhite) + bym2(NAME, graph = graph), nc, poisson())

dir.create("man/figures", showWarnings = FALSE)
png("man/figures/README-example.png", width = 900, height = 430, res = 100)
plot(fit)
invisible(dev.off())
