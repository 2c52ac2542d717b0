# The whole posterior beside other packages' point estimates of the same model. A peer that takes over
# 20 seconds is left out of the larger sizes.
mixed <- y ~ x1 + x2 + (1 | g)
comparisons <- list(
  "mixed model" = list(data = grouped, formula = mixed, peers = list(
    lme4 = function(d, family) {
      if (family == "gaussian") lme4::lmer(mixed, d) else lme4::glmer(mixed, d, family)
    },
    glmmTMB = function(d, family) glmmTMB::glmmTMB(mixed, d, family),
    INLA = function(d, family) INLA::inla(y ~ x1 + x2 + f(g), family, data = d)
  )),
  "two smooths" = list(data = smoothed, formula = y ~ rw2(x1) + rw2(x2), peers = list(
    mgcv = function(d, family) mgcv::gam(y ~ s(x1) + s(x2), family, d, method = "REML")
  ))
)

for (name in names(comparisons)) {
  comparison <- comparisons[[name]]
  peers <- comparison$peers[vapply(names(comparison$peers), requireNamespace, NA, quietly = TRUE)]
  table_head(name, "rows", "lapwing, s", paste0(names(peers), ", s"), "fastest peer / lapwing")
  for (family in c("gaussian", "poisson", "binomial")) {
    theirs <- numeric(length(peers))
    for (rows in c(200, 5000, 50000, 500000)) {
      d <- with_response(comparison$data(rows), family)
      ours <- seconds(function() fit_and_summarise(input(comparison$formula, d, family)))
      is_wanted <- !is.na(theirs) & (theirs < 20 | theirs == min(theirs, na.rm = TRUE))
      theirs <- unlist(
        Map(function(peer, wanted) if (wanted) seconds(function() peer(d, family)) else NA, peers, is_wanted)
      )
      table_row(family, rows, ours, theirs, min(theirs, na.rm = TRUE) / ours)
    }
  }
  cat("\n")
}
