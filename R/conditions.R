# Every condition has the classes `lapwing_<type>_<class>` and `lapwing_<type>`. Its pieces are
# pasted, never formatted, so that users' text stays text.
new_condition <- function(type, class, message, fields = NULL) {
  structure(
    c(list(message = message, call = NULL), fields),
    class = c(paste("lapwing", type, class, sep = "_"), paste0("lapwing_", type), type, "condition")
  )
}

abort <- function(..., class = "input", fields = NULL) {
  stop(new_condition("error", class, paste0(...), fields))
}

warn <- function(..., class) {
  warning(new_condition("warning", class, paste0(...)))
}

inform <- function(..., class) {
  message(new_condition("message", class, paste0(..., "\n")))
}
