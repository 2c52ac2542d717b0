# The seconds that long calls take to stop after Ctrl-C. From the project's root, with lapwing installed:
#   Rscript bench/interrupt.R
source("tests/testthat/helper-interrupt.R")

session <- callr::r_session$new()
invisible(in_session(session, prepare_long_calls))
moments <- c("after 0.2 s" = 0.2, "after 1 s" = 1, "after 3 s" = 3)
delays <- sapply(long_calls, function(call) {
  vapply(moments, function(after) interrupt_delay(session, call, after, patience = 60), 0)
})
session$close()
print(round(delays, 2))
quit(status = as.integer(!isTRUE(all(delays < 1))))
