"""Just enough of R's syntax to change names and strings without touching anything else."""

import re
from collections.abc import Iterator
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


def disarm_installs(script: str) -> str:
    """Turn each install call into an expression that does nothing, on the same lines.

    Deleting the line instead would make the next statement the body of `if (!require(x))`.
    """
    tokens = list(tokenise(script))
    texts = [token.text for token in tokens]
    previous = ""
    for index, token in enumerate(tokens):
        if token.kind in ("space", "comment") or not texts[index]:
            continue
        if token.kind == "name" and previous not in ("$", "@") and _is_installer(tokens, index):
            is_piped = previous in ("|>", "%>%")
            end = None if is_piped else _end_of_call(tokens, index)
            if end is None:
                texts[index] = "(function(...) invisible(NULL))"
            else:
                line_breaks = "\n" * "".join(texts[index:end]).count("\n")
                texts[index:end] = [f'invisible("install skipped"{line_breaks})', *[""] * (end - index - 1)]
        previous = token.text
    return "".join(texts)


def _is_installer(tokens: list[Token], index: int) -> bool:
    if tokens[index].text == "source":
        return any("bioconductor.org/biocLite" in token.text for token in tokens[index + 1 : index + 3])
    return bool(_INSTALLER.fullmatch(tokens[index].text))


def _end_of_call(tokens: list[Token], name_index: int) -> int | None:
    depth = 0
    for index in range(name_index + 1, len(tokens)):
        text = tokens[index].text
        if depth == 0 and text != "(" and text.strip(" \t"):
            return None
        depth += (text == "(") - (text == ")")
        if depth == 0 and text == ")":
            return index + 1
    return None
