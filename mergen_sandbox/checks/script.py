"""What a script spells out. A number that stands in its text does not come from the data."""

import re
from contextlib import suppress

from mergen_sandbox.rcode import string_value, tokenise
from mergen_sandbox.words.vocabulary import squash

_PIECE = re.compile(r"%[-+ 0#]*\d*(?:\.\d+)?[dfgeis]|\{[^{}]*\}|\d+(?:\.\d+)?|[^\W\d_]+")


def pieces(text: str) -> list[str]:
    return _PIECE.findall(text.lower())


class Script:
    def __init__(self, text: str) -> None:
        self.names: set[str] = set()  # squashed, with its strings
        self.numbers: set[float] = set()
        self.strings: set[str] = set()
        self._phrases: set[tuple[str, ...]] = set()
        code = ""
        for token in tokenise(text):
            if token.kind in ("string", "raw", "backtick"):
                self.strings.add(string_value(token))
            elif token.kind != "comment":
                code += token.text
        self.names = {squash(name) for name in (*re.findall(r"[^\W\d][\w.]*", code), *self.strings)}
        for number in re.findall(r"(?<![\w.])\d*\.?\d+(?:e[-+]?\d+)?", code):
            with suppress(ValueError):
                self.numbers.add(float(number))
        self.scales = sorted(self.numbers & {1e3, 1e4, 1e5, 1e6})  # by which it may make rates of shares
        asked = " ".join(re.findall(r"\b(?:quantile|probs)\b.*", code))
        tails = (min(float(each), 1 - float(each)) for each in re.findall(r"(?<![\w.])0?\.\d+", asked))
        self.thinnest_tail = min(filter(None, tails), default=0.0)  # the share of values beyond its outermost quantile
        for string in self.strings:
            own = ["", *pieces(string), ""]
            self._phrases.update(zip(own, own[1:], own[2:], strict=False))
        self._phrases -= {phrase for phrase in self._phrases if phrase[0] == phrase[2] == ""}

    def uses(self, *names: str) -> bool:
        return any(squash(name) in self.names for name in names)

    def spells(self, before: str, number: str, after: str) -> bool:
        """Whether one of its strings has this number between the same neighbours, as far as that string goes."""
        left, right = ["", *pieces(before)][-1], [*pieces(after), ""][0]
        return any(each in self._phrases for each in ((left, number, right), (left, number, ""), ("", number, right)))
