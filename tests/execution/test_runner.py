"""The R runner: a script behaves as under plain Rscript, and all that it shows is captured in order."""

import subprocess

import pytest
from PIL import Image

from mergen_sandbox.execution.images import image_tag

SELF_INSPECTION = """
1 + 1; invisible(2); x <- 3; (y <- 4)
ls(all.names = TRUE); search(); sys.nframe(); sys.calls(); interactive(); exists(".Random.seed")
sapply(c("emit", "signs", "quietly", "on_error", "private", "control"), exists)
f <- function(a) { a   +   1 } # a comment
f
setClass("P", representation(n = "numeric")); new("P", n = 1)
tryCatch(warning("w"), warning = function(w) "caught"); try(stop("e"), silent = TRUE)
capture.output(message("m"), type = "message")
suppressWarnings(as.numeric("a")); merge(data.frame(k = 1:2), data.frame(k = 2, v = 1)); na.omit(c(1, NA))
sink("log.txt"); print("hidden"); message("seen"); sink(); readLines("log.txt")
cat <- paste <- c <- file <- function(...) stop("masked"); message("still works"); rm(list = ls())
closeAllConnections(); options(warn = 2); class(try(as.numeric("a"), silent = TRUE)); .Last.value
"""


def test_prints_what_plain_rscript_prints(run_r):
    command = ["docker", "run", "--rm", "-i", "--network=none", "--workdir=/tmp", image_tag()]
    command += ["sh", "-c", "cat > s.R; Rscript --vanilla s.R"]
    plain = subprocess.run(command, input=SELF_INSPECTION, capture_output=True, text=True, check=True)
    result = run_r(SELF_INSPECTION)
    assert (result.outcome, result.stdout) == ("ok", plain.stdout)


def test_parts_keep_their_order(run_r):
    result = run_r('cat("a")\nfor (i in 1:2) { message("m", i); plot(i); cat(i) }\nwarning("w")\ncat("z")')
    assert [(part.kind, part.text) for part in result.parts] == [
        ("output", "a"),
        ("message", "m1\n"),
        ("plot", "plots/plot-001.png"),
        ("output", "1"),
        ("message", "m2\n"),
        ("plot", "plots/plot-002.png"),
        ("output", "2"),
        ("warning", "w"),
        ("output", "z"),
    ]


def test_every_kind_of_plot_becomes_one_png(run_r):
    result = run_r("""
        par(mfrow = c(1, 2)); hist(1:9); plot(1)
        grid::grid.newpage(); grid::grid.text("text needs a font")
        ggplot2::ggplot(cars, ggplot2::aes(speed, dist)) + ggplot2::geom_point()
        invisible(dev.off())
        pheatmap::pheatmap(matrix(1:20, 4))
    """)
    assert result.files == [f"plots/plot-00{number}.png" for number in (1, 2, 3, 4)]
    for path in result.files:
        with Image.open(run_r.folder / path) as image:
            assert len(image.convert("RGB").getcolors(1 << 24)) > 5


@pytest.mark.parametrize(
    ("script", "message", "call", "line"),
    [
        ('x <- 1\n\nstop("plain")', "plain", None, 3),
        ('f <- function(v) {\n  1\n  log(v)\n}\nfor (i in 1:2) {\n  f("a")\n}', "non-numeric", "log(v)", 3),
        ("for (i in 1:2) {\n  1\n  sqrt(list())\n}", "non-numeric", "sqrt(list())", 3),
        ('1\nx <- read.csv(\n  "absent.csv"\n)', "cannot open", 'file(file, "rt")', 2),
        ("print(1)\nx <- )\n", "unexpected ')'", None, 2),
        ('1\nrlang::abort("tidy")', "tidy", None, 2),
    ],
)
def test_an_error_has_its_message_call_and_line(run_r, script, message, call, line):
    error = run_r(script).error
    assert message in error.message
    assert (error.call, error.line) == (call, line)
