# Writes each table in the file "input" as text, in parts, and describes them in about.json.
# file_kind and most_cells are set before this.

most_tables <- 200
deepest <- 4
usual_assays <- c("counts", "logcounts", "normcounts", "exprs", "tpm", "fpkm", "cpm", "abundance", "length")

container_of <- function(x) {
  if (is_a(x, "sparseMatrix")) return("sparse matrix")
  if (isS4(x)) return(NULL)
  if (inherits(x, "tbl_df")) return("tibble")
  if (inherits(x, "data.table")) return("data.table")
  if (is.data.frame(x)) return("data.frame")
  if (is.matrix(x) && is.atomic(x)) return("matrix")
  if (is.atomic(x) && is.null(dim(x)) && length(x) > 1) "vector"
}

# The package that defines a class may be missing.
is_a <- function(x, class) isS4(x) && isTRUE(try(suppressMessages(methods::is(x, class)), silent = TRUE))

# An element's name or, where that does not single it out, its position.
steps_to <- function(names, count) {
  names <- if (is.null(names)) character(count) else names
  is_odd <- is.na(names) | !grepl("^[^:/][^/]*$", names) | names %in% names[duplicated(names)]
  ifelse(is_odd, paste0(":", seq_len(count)), names)
}

tables_in <- function(x, steps = character()) {
  if (!is.null(container <- container_of(x))) {
    is_empty <- !NCOL(x) && !is.character(attr(x, "row.names")) || !NROW(x) && is.null(colnames(x))
    return(if (!is_empty) list(list(x = x, steps = steps, container = container)))
  }
  if (is_a(x, "SummarizedExperiment")) return(tables_in_experiment(x, steps))
  if (!is.list(x) || is.object(x) && !inherits(x, "list") || length(steps) >= deepest) return(NULL)
  own <- steps_to(names(x), length(x))
  do.call(c, lapply(seq_along(x), function(n) tables_in(x[[n]], c(steps, own[n]))))
}

tables_in_experiment <- function(x, steps) {
  refuse_too_many(prod(dim(x)))
  assays <- SummarizedExperiment::assays(x)
  own <- steps_to(names(assays), length(assays))
  own <- ifelse(own %in% usual_assays, paste0(":", own), own)
  found <- lapply(seq_along(assays), function(n) {
    assay <- if (is_a(assays[[n]], "sparseMatrix")) assays[[n]] else as.matrix(assays[[n]])
    tables_in(assay, c(steps, ":assay", own[n]))
  })
  for (part in c("colData", "rowData")) {
    whole <- getExportedValue("SummarizedExperiment", part)(x)
    table <- Filter(is.atomic, S4Vectors::as.data.frame(whole, optional = TRUE))
    if (ncol(table)) found <- c(found, list(tables_in(table, c(steps, paste0(":", part)))))
  }
  do.call(c, found)
}

refuse_too_many <- function(cells) {
  if (cells > most_cells) stop("it has more than ", format(most_cells, big.mark = ",", scientific = FALSE), " cells")
}

# As the call that reads the table will have it.
unlabelled <- function(column) {
  if (!inherits(column, "haven_labelled")) return(column)
  if (!isTRUE(haven::is.labelled(column) && mean(unique(column[!is.na(column)]) %in% attr(column, "labels")) > 0.5)) {
    return(haven::zap_labels(column))
  }
  column <- haven::zap_missing(column)
  result <- haven::as_factor(column)
  labels <- attr(column, "labels")
  codes <- if (is.numeric(labels)) {
    ifelse(levels(result) %in% names(labels), labels[levels(result)], suppressWarnings(as.numeric(levels(result))))
  }
  structure(result, is_labelled = TRUE, codes = if (!anyNA(codes)) unname(codes))
}

about <- function(column) {
  if (!is.atomic(column) || NCOL(column) != 1) stop("it has nested columns")
  plain <- switch(typeof(column), double = "numeric", integer = "integer", logical = "logical", "character")
  classes <- intersect(c("ordered", "factor", "Date", "POSIXct", "hms"), class(column))
  label <- attr(column, "label", exact = TRUE)
  list(
    r_class = c(if (isTRUE(attr(column, "is_labelled"))) "labelled", classes, plain)[1],
    levels = I(as_utf8(setdiff(levels(column), NA))),
    codes = I(as.numeric(attr(column, "codes", exact = TRUE))),
    description = if (is.character(label) && length(label) == 1 && !is.na(label)) as_utf8(label) else ""
  )
}

as_utf8 <- function(texts) {
  texts <- enc2utf8(as.character(texts))
  is_invalid <- !validUTF8(texts)
  replace(texts, is_invalid, iconv(texts[is_invalid], "UTF-8", "UTF-8", sub = "byte"))
}

# Formatting is slow, and most moments repeat.
formatted <- function(moments, form) {
  distinct <- moments[!duplicated(unclass(moments))]
  format(distinct, form)[match(unclass(moments), unclass(distinct))]
}

as_cells <- function(column) {
  if (inherits(column, "POSIXct")) return(formatted(column, "%Y-%m-%d %H:%M:%S"))
  if (inherits(column, "hms")) return(formatted(.POSIXct(as.numeric(column), "UTC"), "%H:%M:%S"))
  if (inherits(column, "Date")) return(formatted(column, "%Y-%m-%d"))
  if (inherits(column, "integer64")) return(bit64::as.character.integer64(column))
  is_plain <- !is.factor(column) && typeof(column) %in% c("double", "integer", "logical")
  if (is_plain) as.vector(unclass(column)) else as_utf8(column)
}

write_table <- function(table, number, compress) {
  x <- table$x
  is_matrix <- endsWith(table$container, "matrix")
  is_frame <- is.data.frame(x)
  row_names <- if (is_frame) attr(x, "row.names") else if (is_matrix) rownames(x) else names(x)
  row_names <- if (is.character(row_names)) row_names
  columns <- if (is_frame) lapply(unname(as.list(x)), unlabelled) else if (!is_matrix) list(x)
  described <- if (is_matrix) rep(list(about(as.vector(x[0, 0]))), ncol(x)) else lapply(columns, about)
  size <- max(2e6 %/% NCOL(x), 200)
  for (part in seq_len(ceiling(NROW(x) / size))) {
    rows <- ((part - 1) * size + 1):min(part * size, NROW(x))
    cells <- if (is_matrix) unname(unclass(as.matrix(x[rows, , drop = FALSE])))
    cells <- if (is_matrix) lapply(seq_len(ncol(x)), function(n) cells[, n]) else lapply(columns, `[`, rows)
    data.table::fwrite(
      lapply(c(if (length(row_names)) list(row_names[rows]), cells), as_cells), sprintf("%d-%06d", number, part),
      col.names = FALSE, na = "<NA>", quote = TRUE, scipen = 15, compress = compress
    )
  }
  names <- if (is_frame) names(x) else if (is_matrix) colnames(x)
  names <- if (!is.null(names)) c(if (length(row_names)) "", replace(names, is.na(names), ""))
  list(
    steps = I(as_utf8(table$steps)), container = table$container, names = if (length(names)) I(as_utf8(names)),
    columns = c(if (length(row_names)) list(list(r_class = "row.names")), described)
  )
}

loaded <- new.env()
content <- if (file_kind == "rds") readRDS("input") else mget(grep("^[^.:/][^/]*$", load("input", loaded), value = TRUE), loaded)
tables <- tables_in(content)
if (!length(tables)) stop("it holds no data frame, matrix or SummarizedExperiment")
if (length(tables) > most_tables) stop("it holds more than ", most_tables, " tables")
cells <- sum(vapply(tables, function(table) as.numeric(NROW(table$x)) * NCOL(table$x), 0))
refuse_too_many(cells)
described <- Map(write_table, tables, seq_along(tables), if (cells > 2e7) "gzip" else "none")
jsonlite::write_json(unname(described), "about.json", auto_unbox = TRUE, null = "null", digits = NA)
