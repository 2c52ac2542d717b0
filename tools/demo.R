library(lapwing)

# Seizure counts of 59 patients at four visits (Thall and Vail 1990).
fit <- lgm(y ~ lbase * trt + lage + V4 + (1 | subject), data = MASS::epil, family = poisson())
print(summary(fit))
