levels_of <- function(call, x) block_nodes(block_of(substitute(call), list(x = x), parent.frame()))$level

test_that("a regular grid gets every point, in any unit and of any type", {
  expect_equal(levels_of(ar1(x), c(2004, 2001, 2002, 2001)), as.character(2001:2004))
  expect_equal(levels_of(ar1(x), c(6, 10, 16)), as.character(seq(6, 16, 2)))
  expect_equal(levels_of(ar1(x), c(99999, 100001, 100002))[2], "100000")
  expect_equal(levels_of(rw1(x), c(-0.2, 0.1 + 0.2, 0.3, 0.5)), as.character(round(-2:5 / 10, 1)))
  expect_equal(levels_of(rw1(x), factor(c(2001, 1998, 2002), c(2002, 1900, 1998, 2001)))[2], "1999")
  expect_equal(levels_of(rw1(x), c("10", "8", "11")), as.character(8:11))
  expect_equal(levels_of(rw1(x), c("Apr", "Jan", "Feb")), month.abb[1:4])
  expect_equal(levels_of(rw1(x, cyclic = TRUE), factor(c("Apr", "Jan", "Feb"))), month.abb)
  expect_equal(levels_of(rw1(x), factor(c("low", "high"), c("low", "mid", "high"))), c("low", "mid", "high"))
  expect_length(levels_of(ar1(x), round(1969 + c(0:20, 25) / 12, 3)), 26)
  steps <- c(0, 6, 10, 25, 140)
  for (unit in c(1e-6, 1 / 3, 7, 1e6)) {
    expect_equal(block_of(quote(ar1(x)), list(x = (1000 + steps) * unit))$design$j, steps + 1)
  }
})

test_that("dates make daily, weekly and monthly series", {
  start <- as.Date("2020-01-15")
  expect_equal(levels_of(ar1(x), start + c(0, 7, 21)), format(start + 7 * 0:3))
  months <- seq(start, by = "month", length.out = 15)
  expect_equal(levels_of(ar1(x), months[-(3:5)]), format(months))
  expect_equal(levels_of(ar1(x), months[c(1, 4, 10)]), format(months[c(1, 4, 7, 10)]))
  expect_equal(levels_of(ar1(x), months[-3] - 15), format(months - 15))
  expect_equal(levels_of(ar1(x), format(months[-3], "%Y-%m")), format(months - 14))
  noons <- as.POSIXct(paste(as.Date("2021-03-26") + 0:4, "12:00"), tz = "Europe/Paris")
  expect_equal(levels_of(ar1(x), noons[-2]), format(noons, "%Y-%m-%d"))
  expect_equal(levels_of(ar1(x), noons[1] + 3600 * c(0, 1, 3))[3], "2021-03-26 14:00:00")
  forecast <- block_extend(block_of(quote(ar1(x)), list(x = months)), list(t = as.Date("2021-06-15")))
  expect_equal(tail(block_nodes(forecast)$level, 2), c("2021-05-15", "2021-06-15"))
})

test_that("irregular values are interpolated between a bounded number of knots", {
  set.seed(1)
  for (x in list(runif(1e5), c(1, 1 + 1e-13, 2, pi), c(1, 2, 1e9), 1:5000)) {
    block <- block_of(quote(rw2(x)), list(x = x))
    expect_lte(block$size, 1000)
    expect_equal(drop(sparse_times(block$design, block$sides$main$nodes$at)), x)
  }
  wrapped <- block_of(quote(rw1(x, cyclic = TRUE, nodes = 1:12)), list(x = c(13, 12.25, 0)))
  expect_equal(sparse_to_dense(wrapped$design)[, c(1, 12)], cbind(c(1, 0.25, 0), c(0, 0.75, 1)))
  expect_equal(block_of(quote(ou(x)), list(x = c(1, 1 + 1e-13, 2, pi)))$design$j, c(1, 1, 2, 3))
})

test_that("a cyclic term says which period it inferred", {
  term <- term_from_call(quote(rw1(x, cyclic = TRUE)), environment())[[1]]
  expect_message(build_term(term, list(x = c(0, 6, 18)), list(scale = 1)), "period 24")
})

test_that("unusable indices are refused at once", {
  expect_error(levels_of(ar1(x), c(1, 2, 1e9)), "1,000,000,000 nodes", class = "lapwing_error_too_large")
  expect_error(levels_of(ar1(x), c(1, exp(1), pi, 10 / 3)), "ou()", fixed = TRUE)
  expect_error(levels_of(ar1(x, nodes = 1:3), 1.5), "between the points")
  expect_error(levels_of(rw1(x, nodes = 1:3), 4), "outside its nodes: 4")
  expect_error(levels_of(rw1(x), c("b", "a")), "no order")
  expect_error(levels_of(rw1(x), c(1, Inf)), "finite")
  expect_error(levels_of(iid(x, group = iid(x)), 1:1e5), class = "lapwing_error_too_large")
})

test_that("levels match by label, whatever their type", {
  block <- block_of(quote(iid(x)), list(x = factor(c(30, 1e5, 4), c(1e5, 30, 9, 4))))
  expect_equal(block_design(block, list(g = c(4, 1e5)))$j, c(3, 1))
  expect_equal(block_design(block, list(g = factor("30")))$j, 2)
  expect_equal(levels_of(iid(x), c("b", "\u00e9", "B")), c("B", "b", "\u00e9"))
  crossed <- block_of(quote((1 | a:b)), list(a = c(2, 1, 2, 2), b = c("u", "v", "v", "u")))
  expect_equal(block_nodes(crossed)$level[crossed$design$j], c("2:u", "1:v", "2:v", "2:u"))
  extended <- block_extend(crossed, list(g = c(1, 1, 3), g2 = c("u", "u", "v")))
  expect_equal(block_design(extended, list(g = c(1, 2, 3), g2 = c("u", "u", "v")))$j, c(4, 2, 5))
})
