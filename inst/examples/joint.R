observe(mpg ~ wt, mtcars)
