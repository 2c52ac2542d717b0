library(lapwing)

# Seizure counts of 59 patients at four visits (Thall and Vail 1990).
fit <- lgm(y ~ lbase + trt + (1 | subject), data = MASS::epil, family = poisson())
print(tidy(fit), digits = 2)
cat(sprintf("\nThe engine took %.1f ms.\n", 1000 * fit$timings[["engine"]]))
