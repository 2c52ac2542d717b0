# Asked at each call and never stored, since a fit may be used in a worker or on another machine.
default_threads <- function() {
  chosen <- getOption("lapwing.threads")
  if (!is.null(chosen)) return(check_threads(chosen, "The option `lapwing.threads`"))
  if (is_worker()) return(1L)
  machine$cores <- machine$cores %||% engine("cores", list(), threads = 0L)
  limits <- strtoi(c(getOption("mc.cores"), Sys.getenv(c("OMP_NUM_THREADS", "OMP_THREAD_LIMIT"))), 10L)
  is_check <- any(nzchar(Sys.getenv(c("_R_CHECK_PACKAGE_NAME_", "_R_CHECK_LIMIT_CORES_"))))
  # Each call starts its own threads, so that a great many would slow small fits.
  max(1L, min(machine$cores, limits, if (is_check) 2L else 16L, na.rm = TRUE))
}

machine <- new.env()

# A forked child, or a node of a socket cluster. future's other workers set `mc.cores` to 1.
is_worker <- function() {
  is_child <- if (isNamespaceLoaded("parallel")) asNamespace("parallel")$isChild # absent on Windows
  (!is.null(is_child) && is_child()) || any(startsWith(commandArgs(), "MASTER="))
}

check_threads <- function(threads, what) {
  if (!is_whole_number(threads, 1, 1024)) abort(what, " must be a whole number from 1 to 1024.")
  threads
}

default_max_bytes <- function() getOption("lapwing.max_bytes", 4e9)

# As much of `wanted` as the system can spare.
spare_bytes <- function(wanted) engine("spare_bytes", list(wanted = ceiling(min(wanted, 1e15))), threads = 0L)

has_room <- function(bytes, max_bytes = default_max_bytes()) {
  bytes <= max_bytes && (bytes < 1e7 || spare_bytes(bytes) >= bytes)
}

check_room <- function(bytes, control, owner, remedy) {
  if (!has_room(bytes, control$max_bytes)) abort_too_large(bytes, control, owner, remedy)
}

abort_too_large <- function(bytes, control, owner, remedy, fields = list(bytes = bytes)) {
  size <- function(x) format(structure(x, class = "object_size"), units = "auto", standard = "SI")
  can_raise <- bytes > control$max_bytes && spare_bytes(bytes) >= bytes
  abort(
    "The model needs ", size(bytes), " of memory, ",
    if (can_raise) paste("above the limit of", size(control$max_bytes)) else "more than the system can spare",
    ", mostly for ", owner, ". ", remedy, if (can_raise) ", or raise `max_bytes` in `lgm_control()`", ".",
    class = "too_large", fields = fields
  )
}
