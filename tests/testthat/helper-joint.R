# The data of the joint models that jags/run.R samples and test-joint-mcmc.R fits.

# Sudden infant deaths in the counties of North Carolina, in two periods.
infant_deaths <- function() {
  counties <- spData::nc.sids
  period <- function(deaths, births) {
    data.frame(county = seq_along(deaths), deaths = deaths, expected = births * sum(deaths) / sum(births))
  }
  adjacency <- t(vapply(spData::ncCR85.nb, function(near) as.double(1:100 %in% near), numeric(100)))
  list(
    early = period(counties$SID74, counties$BIR74), late = period(counties$SID79, counties$BIR79),
    adjacency = adjacency
  )
}

# Bilirubin over time, and survival, of patients with primary biliary cirrhosis.
liver_patients <- function() {
  visits <- survival::pbcseq
  first <- visits[!duplicated(visits$id), ]
  list(
    visits = data.frame(id = visits$id, year = visits$day / 365.25, log_bili = log(visits$bili)),
    patients = data.frame(
      id = first$id, time = first$futime / 1826.25, dead = as.double(first$status == 2),
      age = (first$age - 50) / 10
    )
  )
}
