"""Just enough of R's syntax to change names and strings without touching anything else."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

_TOKEN = re.compile(
    r"""
      (?P<comment>\#[^\n]*)
    | (?P<raw>[rR](?P<quote>["'])(?P<dashes>-*)
        (?:\(.*?\)(?P=dashes)(?P=quote)|\[.*?\](?P=dashes)(?P=quote)|\{.*?\}(?P=dashes)(?P=quote)))
    | (?P<string>"(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+')
    | (?P<backtick>`(?:[^`\\]|\\.)*+`)
    | (?P<name>[\w.]+(?::::?[\w.]+)?)
    | (?P<space>\s+)
    | (?P<other>%[^%\n]*%|\|>|.)
    """,
    re.VERBOSE | re.DOTALL,
)
_KEYWORD = re.compile(r"\b(if|for|while|function) *\(|\\\(|^\W*(else|repeat)\b")
_INSTALLER = re.compile(
    r"(utils::)?(install|update)\.packages|(BiocManager|renv|devtools)::install|(BiocInstaller::)?biocLite"
    r"|((remotes|devtools)::)?install_(github|gitlab|bitbucket|bioc|cran|version|url|git)|pak::(pak|pkg_install)"
)


class Token(NamedTuple):
    kind: str
    text: str


def tokenise(script: str) -> Iterator[Token]:
    """The tokens' texts add up to the script, whether or not it is valid R."""
    return (Token(match.lastgroup or "other", match[0]) for match in _TOKEN.finditer(script))


def closing_brackets(tokens: list[Token]) -> dict[int, int]:
    """The index of each ")", by that of its "("."""
    closing, open_ones = {}, []
    for index, token in enumerate(tokens):
        if token.text == "(":
            open_ones.append(index)
        elif token.text == ")" and open_ones:
            closing[open_ones.pop()] = index
    return closing


def could_be_r(line: str) -> bool:
    """False for prose and printed results, where words stand side by side or commas outside brackets."""
    tokens = [token for token in tokenise(line) if token.kind not in ("space", "comment")]
    depth = 0
    for before, token in pairwise([Token("other", ""), *tokens]):
        depth += (token.text in ("(", "[")) - (token.text in (")", "]"))
        follows_value = before.kind in ("name", "string") or before.text in (")", "]")
        if token.kind in ("name", "string") and follows_value and not _KEYWORD.search(line):
            return False
        if token.text == "," and depth == 0:
            return False
    return True


def disarm_installs(script: str) -> str:
    """Turn each install call into an expression that does nothing, on the same lines.

    Deleting the line instead would make the next statement the body of `if (!require(x))`.
    """
    tokens = list(tokenise(script))
    closing = closing_brackets(tokens)
    texts = [token.text for token in tokens]
    previous = ""
    for index, token in enumerate(tokens):
        if token.kind in ("space", "comment") or not texts[index]:
            continue
        if token.kind == "name" and previous not in ("$", "@") and _is_installer(tokens, index):
            last = None if previous in ("|>", "%>%") else closing.get(index + 1)
            if last is None:
                texts[index] = "(function(...) invisible(NULL))"
            else:
                line_breaks = "\n" * "".join(texts[index:last]).count("\n")
                texts[index : last + 1] = [
                    f'invisible("install skipped"{line_breaks})',
                    *[""] * (last - index),
                ]
        previous = token.text
    return "".join(texts)


def _is_installer(tokens: list[Token], index: int) -> bool:
    if tokens[index].text == "source":
        return any("bioconductor.org/biocLite" in token.text for token in tokens[index + 1 : index + 3])
    return bool(_INSTALLER.fullmatch(tokens[index].text))
