import random

import pytest

from mergen_sandbox.llm.rcode import disarm_installs, tokenise


def test_tokens_add_up_to_any_text():
    generator = random.Random(3)
    for _ in range(2000):
        text = "".join(generator.choices("r\"'`\\#\n()-%>|: a.1é", k=20))
        assert "".join(token.text for token in tokenise(text)) == text


@pytest.mark.parametrize(
    "script",
    [
        'cat("install.packages(x)")',
        "# install.packages('x')",
        "x$install.packages",
        'r"(a" install.packages(x))"',
    ],
)
def test_mentions_are_left_alone(script):
    assert disarm_installs(script) == script


def test_disarmed_installs_run_and_keep_their_lines(run_r):
    script = """if (!require(splines)) install.packages("splines")
cat("a")
if (!requireNamespace("absent", quietly = TRUE))
  install.packages(c("absent", ":)"),
                   repos = "x")
cat("b"); BiocManager::install("x"); remotes::install_github("x/y")
invisible(lapply("x", utils::install.packages)); "x" |> install.packages()
source("https://bioconductor.org/biocLite.R"); biocLite("x")
stop("line nine")"""
    result = run_r(disarm_installs(script))
    assert (result.stdout, result.error.message, result.error.line) == ("ab", "line nine", 9)
