# The whole posterior beside other packages' point estimates of the same model. A peer that takes over
# 20 seconds is left out of the larger sizes.
mixed_model <- function(formula, data, rows, inla = NULL) {
  peers <- list(
    lme4 = function(d, family) {
      if (family == "gaussian") lme4::lmer(formula, d) else lme4::glmer(formula, d, family)
    },
    glmmTMB = function(d, family) glmmTMB::glmmTMB(formula, d, family)
  )
  if (!is.null(inla)) peers$INLA <- function(d, family) INLA::inla(inla, family, data = d)
  list(formula = formula, data = data, rows = rows, peers = peers)
}

additive_model <- function(count, rows) {
  formula_of <- function(term) reformulate(paste0(term, "(x", seq_len(count), ")"), "y")
  mgcv <- function(d, family) mgcv::gam(formula_of("s"), family, d, method = "REML")
  data <- function(rows) smoothed(rows, count)
  list(formula = formula_of("rw2"), data = data, rows = rows, peers = list(mgcv = mgcv))
}

all_sizes <- c(200, 5000, 50000, 500000)
comparisons <- list(
  "random intercepts" = mixed_model(y ~ x1 + x2 + (1 | g), grouped, all_sizes, y ~ x1 + x2 + f(g)),
  "random slopes" = mixed_model(y ~ x1 + x2 + (x1 | g), function(rows) sloped(rows, rows / 10), c(200, 5000)),
  "two smooths" = additive_model(2, all_sizes),
  "four smooths" = additive_model(4, c(200, 1000, 5000)),
  "eight smooths" = additive_model(8, c(1000, 20000))
)

for (name in names(comparisons)) {
  comparison <- comparisons[[name]]
  peers <- comparison$peers[vapply(names(comparison$peers), requireNamespace, NA, quietly = TRUE)]
  table_head(name, "rows", "lapwing, s", paste0(names(peers), ", s"), "fastest peer / lapwing")
  for (family in c("gaussian", "poisson", "binomial")) {
    theirs <- numeric(length(peers))
    for (rows in comparison$rows) {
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
