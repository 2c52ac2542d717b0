# An ordered index as numbers on a line. Its `units` have a `type`: "number"; "label" (positions among a
# factor's levels or the months' names); "second"; "day"; or "month", for dates whole months apart.

# Text that stands for numbers, dates or times, as those; otherwise NULL.
parse_index_text <- function(text) {
  numbers <- as_number(text)
  if (!anyNA(numbers)) return(numbers)
  parsed <- if (all(grepl("^[0-9]{4}-[0-9]{2}(-[0-9]{2})?$", text))) {
    as.Date(substr(paste0(text, "-01"), 1L, 10L), "%Y-%m-%d")
  } else if (all(grepl("^[0-9]{4}-[0-9]{2}-[0-9]{2} [0-9]{2}:[0-9]{2}(:[0-9]{2})?$", text))) {
    as.POSIXct(substr(paste0(text, ":00"), 1L, 19L), "UTC", format = "%Y-%m-%d %H:%M:%S")
  }
  if (!anyNA(parsed)) parsed
}

is_text <- function(x) is.factor(x) || is.character(x)

line_units <- function(x, label) {
  if (is_text(x)) return(text_units(x, label))
  if (inherits(x, c("Date", "POSIXct"))) date_units(x) else list(type = "number")
}

text_units <- function(x, label) {
  seen <- distinct_levels(x)
  parsed <- parse_index_text(seen)
  if (!is.null(parsed)) return(line_units(parsed, label))
  # factor() sorts the months' names by the alphabet, which nobody means.
  is_chosen <- is.factor(x) && is.unsorted(levels(x))
  months <- if (!is_chosen) Find(function(names) all(seen %in% names), list(month.abb, month.name))
  if (is.null(months) && !is.factor(x)) {
    abort(
      "The index of `", label, "` is text with no order (", enumerate(seen, 3L), "). ",
      "Give numbers, dates, or a factor with its levels in order."
    )
  }
  list(type = "label", labels = months %||% levels(x))
}

date_units <- function(x) {
  x <- sort(unique(x))
  units <- list(type = "day", zone = attr(x, "tzone")[1L] %||% "", clock = 0)
  if (inherits(x, "POSIXct")) {
    # A daily series stays regular across a change of the clocks.
    clock <- if (all(diff(unclass(x)) >= 22 * 3600)) unique(time_of_day(as.POSIXlt(x)))
    if (length(clock) != 1L) return(replace(units, "type", "second"))
    units$clock <- clock
  }
  days <- calendar_days(x, units)
  if (length(days) < 2L || any(diff(days) < 28)) return(units)
  calendar <- as.POSIXlt(.Date(days))
  day <- if (all(as.POSIXlt(.Date(days + 1))$mday == 1L)) 0L else unique(calendar$mday)
  if (length(day) == 1L) units[c("type", "day")] <- list("month", day)
  units
}

time_of_day <- function(time) (time$hour * 3600 + time$min * 60 + time$sec) / 86400

calendar_days <- function(x, units) {
  if (inherits(x, "Date")) return(as.double(x))
  time <- as.POSIXlt(x, tz = units$zone)
  as.double(as.Date(time)) + time_of_day(time) - units$clock
}

# The date of a monthly series' point in each month since 1900. Day 0 stands for the month's last.
month_days <- function(months, units) {
  first <- as.POSIXlt(.Date(numeric(length(months))))
  first$year <- as.integer((months + (units$day == 0L)) %/% 12)
  first$mon <- as.integer((months + (units$day == 0L)) %% 12)
  as.double(as.Date(first)) + units$day - 1
}

line_coordinate <- function(x, units, label) {
  refuse <- function(what) abort("The index of `", label, "` must be ", what, ".")
  if (!is.null(dim(x)) && NCOL(x) != 1L) refuse("a vector")
  if (units$type == "label") {
    position <- match_levels(x, units$labels)
    if (anyNA(position)) refuse(paste("among", enumerate(units$labels)))
    return(as.double(position))
  }
  if (is_text(x)) {
    seen <- distinct_levels(x)
    parsed <- parse_index_text(seen) %||% refuse("numbers or dates, as in the fit")
    return(line_coordinate(parsed, units, label)[match_levels(x, seen)])
  }
  is_date <- inherits(x, c("Date", "POSIXct"))
  if (is_date == (units$type == "number")) refuse(if (is_date) "numbers throughout" else "dates throughout")
  if (!is.finite(sum(as.double(x)))) refuse("finite")
  switch(units$type,
    number = as.double(x),
    second = as.double(if (inherits(x, "Date")) as.POSIXct(format(x), tz = units$zone) else x),
    day = calendar_days(x, units),
    month = {
      days <- calendar_days(x, units)
      months <- seq(floor((min(days) + 25567) / 30.436875) - 2, (max(days) + 25567) / 30.436875 + 2)
      stats::approx(month_days(months, units), months, days)$y
    }
  )
}

line_values <- function(at, units) {
  switch(units$type,
    number = at,
    label = units$labels[at],
    second = .POSIXct(at, units$zone),
    day = .Date(at),
    month = .Date(month_days(floor(at), units) + round(30 * at %% 1))
  )
}

# By label, and NA for words.
as_number <- function(x) if (is.numeric(x)) x else suppressWarnings(as.numeric(as.character(x)))
