unit_square <- cbind(c(0, 1, 1, 0), c(0, 0, 1, 1))

# Signed areas, least angles in degrees and centroids, by plain trigonometry.
triangle_shapes <- function(mesh) {
  z <- matrix(complex(real = mesh$vertices[, 1], imaginary = mesh$vertices[, 2])[mesh$triangles], ncol = 3)
  angles <- Arg((z[, c(3, 1, 2), drop = FALSE] - z) / (z[, c(2, 3, 1), drop = FALSE] - z)) * 180 / pi
  list(
    area = Im(Conj(z[, 2] - z[, 1]) * (z[, 3] - z[, 1])) / 2, angle = apply(angles, 1, min),
    x = Re(rowMeans(z)), y = Im(rowMeans(z))
  )
}

north_carolina <- function() {
  testthat::skip_if_not_installed("sf")
  sf::read_sf(system.file("shape/nc.shp", package = "sf"))
}

matern_covariance <- function(distance, range, sd) {
  scaled <- pmax(sqrt(8) * distance / range, 1e-12)
  sd^2 * scaled * besselK(scaled, 1)
}
