"""Converts between RDS and text. R does it in the sandbox: loading an RDS file can run code."""

import csv
from pathlib import Path
from typing import Protocol

from pydantic import BaseModel, ValidationError

from mergen_sandbox.data.formats import RClass, RContainer
from mergen_sandbox.data.table import Table, UnreadableError, read_table

_TO_TEXT = """
x <- readRDS("input.rds")
if (!is.data.frame(x) && !(is.matrix(x) && is.atomic(x))) stop("it holds no data frame or matrix")
container <- if (is.matrix(x)) "matrix" else if (inherits(x, "tbl_df")) "tibble" else
  if (inherits(x, "data.table")) "data.table" else "data.frame"
has_header <- !is.null(colnames(x))
has_row_names <- if (is.matrix(x)) !is.null(rownames(x)) else is.character(attr(x, "row.names"))
class_of <- function(column) {
  if (!is.atomic(column) || NCOL(column) != 1) stop("it has nested columns")
  c(intersect(c("factor", "Date", "POSIXct"), class(column)),
    switch(typeof(column), double = "numeric", integer = "integer", logical = "logical", "character"))[1]
}
classes <- c(if (has_row_names) "row.names",
             if (is.matrix(x)) rep(class_of(x[0]), ncol(x)) else vapply(x, class_of, ""))
write.table(x, "table.csv", sep = ",", qmethod = "double", row.names = has_row_names,
            col.names = if (has_header && has_row_names) NA else has_header)
writeLines(c(container, has_header, classes), "about.txt")
"""

_FROM_TEXT = """
about <- readLines("about.txt")
classes <- about[-(1:2)]
cells <- read.csv("table.csv", header = as.logical(about[2]), check.names = FALSE, colClasses = "character")
is_name <- classes == "row.names"
columns <- Map(function(column, class) suppressWarnings(switch(class,
  factor = factor(column), Date = as.Date(column, optional = TRUE),
  POSIXct = as.POSIXct(column, optional = TRUE), as.vector(column, class)
)), as.list(cells)[!is_name], classes[!is_name])
x <- list2DF(columns)
if (about[1] == "matrix") x <- as.matrix(x)
if (about[1] == "matrix" && about[2] == "FALSE") colnames(x) <- NULL
if (any(is_name)) rownames(x) <- if (is.matrix(x)) cells[[1]] else make.unique(paste(cells[[1]]))
if (about[1] == "tibble") class(x) <- c("tbl_df", "tbl", "data.frame")
if (about[1] == "data.table") x <- data.table::as.data.table(x)
saveRDS(x, "output.rds", compress = FALSE)
"""


class RunR(Protocol):
    def __call__(self, script: str, files: dict[str, Path]) -> Path:
        """Returns the folder of what the script wrote. Raises UnreadableError if it fails."""


class RObject(BaseModel):
    container: RContainer
    has_header: bool
    classes: list[RClass]


def read_rds(path: Path, run_r: RunR, stop_after_cells: int | None = None) -> tuple[RObject, Table | None]:
    folder = run_r(_TO_TEXT, {"input.rds": path})
    try:
        container, has_header, *classes = (folder / "about.txt").read_text(encoding="utf-8").split()
        about = RObject.model_validate({"container": container, "has_header": has_header, "classes": classes})
        with (folder / "table.csv").open(encoding="utf-8", errors="replace", newline="") as file:
            rows = ((row + [""] * len(classes))[: len(classes)] for row in csv.reader(file))
            return about, read_table(rows, has_header=about.has_header, stop_after_cells=stop_after_cells)
    except (ValueError, ValidationError, FileNotFoundError, csv.Error):
        raise UnreadableError("it could not be converted to a table") from None


def write_rds(table_csv: Path, about: RObject, run_r: RunR) -> Path:
    description = table_csv.with_name("about.txt")
    description.write_text("\n".join([about.container, str(about.has_header).upper(), *about.classes, ""]))
    return run_r(_FROM_TEXT, {"table.csv": table_csv, "about.txt": description}) / "output.rds"
