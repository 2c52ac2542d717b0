destination: site

template:
  bootstrap: 5

# The sidebar and the dates of releases are looked up on CRAN, and would stop a build without a network.
home:
  sidebar: false
news:
  cran_dates: false

reference:
  - title: Fitting
    contents: [lgm, lgm_control, observe, update.lgm_fit]
  - title: Latent terms
    contents:
      - has_concept("latent terms")
  - title: Graphs, meshes and point patterns
    contents: [as_graph, read_graph, mesh_2d, as_mesh, plot.lgm_mesh, point_pattern]
  - title: Families
    contents:
      - families
      - starts_with("family_")
  - title: Priors
    contents:
      - default_priors
      - starts_with("prior_")
  - title: Results
    contents: [summary.lgm_fit, tidy.lgm_fit, plot.lgm_fit, marginals, marginal, lgm_methods, lgm_ecosystem]
  - title: Predictions and draws
    contents: [predict.lgm_fit, lgm_draws, lgm_contrast, posterior_predict]
  - title: Checking and comparing
    contents: [lgm_check, glance.lgm_fit, augment.lgm_fit, lgm_cv, compare]

articles:
  - title: Guides
    navbar: ~
    contents:
      - lapwing
      - disease-mapping
      - geostatistics
      - time-series
      - survival
      - priors-and-checks
      - how-inla-works
      - from-r-inla
