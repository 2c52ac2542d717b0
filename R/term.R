# The terms that a formula may hold. None is exported, so none masks anything. Each constructor checks its
# arguments and returns them with the name of its `model` (see R/block.R). Formals before `...` are indices.
term_constructor <- function(name) {
  switch(name,
    iid = iid,
    rw1 = rw1,
    rw2 = rw2,
    rw2d = rw2d,
    ar1 = ar1,
    ar = ar,
    ou = ou,
    seasonal = seasonal,
    besag = besag,
    bym2 = bym2,
    leroux = leroux,
    car = car,
    matern = matern,
    generic = generic,
    term_custom = term_custom
  )
}

common_arguments <- c("name", "by", "group", "constraint", "effects", "cor")

# "rw2" for `rw2(x)` and `lapwing::rw2(x)`; "" for another package's function.
own_call_name <- function(call) {
  if (!is.call(call)) return("")
  head <- call[[1L]]
  if (is.call(head) && deparse1(head[[1L]]) %in% c("::", ":::") && identical(head[[2L]], quote(lapwing))) {
    head <- head[[3L]]
  }
  if (is.name(head)) as.character(head) else ""
}

without_parentheses <- function(call) {
  while (own_call_name(call) == "(") call <- call[[2L]]
  call
}

is_term_call <- function(call) {
  name <- own_call_name(without_parentheses(call))
  name %in% c("|", "||") || !is.null(term_constructor(name))
}

term_from_call <- function(call, env) {
  if (!is_term_call(call)) return(NULL)
  call <- without_parentheses(call)
  lapply(if (own_call_name(call) %in% c("|", "||")) expand_bar(call) else list(call), read_term, env)
}

# A term's `variables` are its indices, then `by`, the group's indices and the effects' variables.
read_term <- function(call, env) {
  main <- read_side(call, env, common_arguments)
  common <- main$common
  name <- eval(common[["name"]], env)
  is_string <- is.character(name) && isTRUE(nzchar(name, keepNA = TRUE))
  if (!is.null(name) && !is_string) abort("`name` of `", main$label, "` must be one string.")
  effects <- read_effects(eval(common[["effects"]], env), main$label)
  group <- if (!is.null(common[["group"]])) read_group(common[["group"]], env, main$label)
  by <- common[["by"]]
  label <- name %||% paste(c(main$label, effects$lone, if (!is.null(by)) deparse1(by)), collapse = ":")
  variables <- c(main$indices, by = by, group$indices, effects$indices)
  sides <- lapply(list(main = main, scale = effects, group = group), function(side) {
    side$variables <- names(side$indices)
    side[setdiff(names(side), c("indices", "common"))]
  })
  sides$scale[c("model", "sd", "cor")] <- list("effects", main[["sd"]], eval(common[["cor"]], env))
  if (is.null(group)) sides$group <- NULL
  term <- list(label = label, name = name, variables = variables, sides = sides)
  class(term) <- "lgm_term"
  term
}

# Calls the constructor, in `env`, with all but the indices and the `common` arguments.
read_side <- function(call, env, common) {
  name <- own_call_name(call)
  constructor <- term_constructor(name)
  formal <- names(formals(constructor))
  index_names <- formal[seq_len(match("...", formal) - 1L)]
  given <- names(call)[nzchar(names(call))]
  if (anyDuplicated(given)) abort("`", name, "()` was given `", given[duplicated(given)][1L], "` twice.")
  unknown <- setdiff(given, c(formal, common))
  if (length(unknown)) {
    abort(
      "`", name, "()` has no argument ", enumerate(backtick(unknown)), " here. It takes ",
      toString(backtick(c(setdiff(formal, "..."), common))), "."
    )
  }
  arguments <- as.list(match.call(constructor, call))[-1L]
  indices <- arguments[names(arguments) %in% index_names]
  if (length(indices) == 0L) abort("`", name, "()` needs an index, as in `", name, "(", formal[1L], ")`.")
  if (!all(nzchar(names(arguments)))) {
    abort("Only indices are positional in `", deparse1(call), "`. Name the other arguments.")
  }
  index_text <- vapply(indices, deparse1, "", USE.NAMES = FALSE)
  label <- paste0(name, "(", toString(index_text), ")")
  settings <- as.call(c(constructor, arguments[!names(arguments) %in% c(index_names, common)]))
  side <- look_up(settings, NULL, env, paste0(
    "is not in the formula's environment. `", label, "` reads only its indices and `by` from the data."
  ))
  if (side$model == "iid") indices <- crossed_indices(indices[[1L]])
  c(side, list(
    label = label, index_text = index_text, indices = indices,
    common = arguments[names(arguments) %in% c(common, "sd")],
    constraint = eval(arguments[["constraint"]], env) %||% "auto"
  ))
}

read_group <- function(call, env, label) {
  if (is.null(term_constructor(own_call_name(call)))) {
    abort("`group` of `", label, "` must be a term, such as `iid(site)` or `ar1(year)`.")
  }
  group <- read_side(call, env, "constraint")
  if (!is.null(group$common[["sd"]])) abort("A `group` has no `sd`: give it to `", label, "` itself.")
  names(group$indices) <- paste0("group.", names(group$indices))
  group
}

# `a:b` as the indices g and g2.
crossed_indices <- function(index) {
  parts <- function(e) {
    e <- without_parentheses(e)
    if (own_call_name(e) == ":" && !is.numeric(e[[2L]])) c(parts(e[[2L]]), parts(e[[3L]])) else list(e)
  }
  indices <- parts(index)
  names(indices) <- paste0("g", c("", seq_along(indices)[-1L]))
  indices
}

# lme4's bars as calls of iid(): one for each grouping of `a/b`, and with `||` for each effect.
expand_bar <- function(bar) {
  effects <- list(bar[[2L]])
  if (own_call_name(bar) == "||") {
    terms <- fixed_terms(bar[[2L]])
    slopes <- lapply(attr(terms, "term.labels"), function(slope) call("+", 0, str2lang(slope)))
    effects <- c(if (attr(terms, "intercept") == 1L) 1, slopes)
  }
  groupings <- function(e) {
    e <- without_parentheses(e)
    if (own_call_name(e) %in% c("+", "*", "-", "|", "||")) {
      abort("`", deparse1(bar), "` must be grouped by one variable, by `a:b` or by `a/b`.")
    }
    if (own_call_name(e) != "/") return(list(e))
    outer <- groupings(e[[2L]])
    c(outer, lapply(groupings(e[[3L]]), function(inner) call(":", outer[[length(outer)]], inner)))
  }
  unlist(lapply(groupings(bar[[3L]]), function(g) {
    lapply(effects, function(rhs) call("iid", g, effects = if (!identical(rhs, 1)) call("~", rhs)))
  }))
}
