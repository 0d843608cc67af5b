"""The parts of a question that could be somebody's name, number or date, in the spellings that data may have."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from datetime import date

from mergen_sandbox.words.allow_list import Kind, is_standard, kind_of
from mergen_sandbox.words.bundled import PLAIN_LETTERS
from mergen_sandbox.words.genes import is_feature_code, is_gene
from mergen_sandbox.words.vocabulary import ID_WORDS, MONTH, PERSON_IDS, PERSON_WORDS, SAMPLE_WORDS

Span = tuple[int, int]

_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
# Python takes accents that stand apart, and the vowel signs of Hebrew, Arabic and India's scripts, for no letters.
_MARKS = "\u0300-\u036f\u05b0-\u05bd\u064b-\u065f\u0900-\u0963\u0971-\u0dff"
WORD = re.compile(rf"(?:[^\W\d_{_UNSPACED}]|[{_MARKS}])+")
FOLDED_LETTERS = PLAIN_LETTERS | {"ß": "ss", "ς": "σ"}
_TO_FOLDED_LETTERS = str.maketrans(FOLDED_LETTERS)
_PIECE = re.compile(rf"[{_UNSPACED}]|{WORD.pattern}|\d+")
_MOST_PIECES = 14
_INTRODUCERS = "|".join(sorted(PERSON_WORDS | PERSON_IDS | SAMPLE_WORDS | (ID_WORDS - {"no", "number", "key"})))
_SUBJECT_WORD = re.compile(
    rf"(?:(?<!each )(?<!every )(?<!per )\b(?:{_INTRODUCERS}|case|record|mrs?|ms|dr|herrn?|frau)s?\.?"
    r"(?: (?:no\.?|number|is))?|#)"
    r"[ :=\"'“‘_-]*(?:\d+(?:[ ,\"'”“]|\b(?:and|or|to|vs|versus|with)\b)+)*$",
    re.IGNORECASE,
)
_METHOD = re.compile(
    r"(?i)(?:['’]s)?(?:[-–]\w+| (?-i:[A-Z])\w+){0,2}(?: (?:exact|sum|rank|signed|proportional|hazards?|t)\b-?)*[- ]?"
    r"(?:tests?|models?|regressions?|curves?|plots?|corrections?|scores?|index|methods?|estimat\w+|correlations?"
    r"|distribution|distance|linkage|analysis|hazards|format|disease|syndrome|lymphoma|scale|grade|criteria)\b"
)
# Those that most people in China and Korea bear.
_SURNAMES = (
    "王李张張刘劉陈陳杨楊黄黃赵趙吴吳周徐孙孫马馬朱胡郭何林罗羅郑鄭梁谢謝宋唐许許韩韓冯邓曹彭曾"
    "肖田董袁潘蒋蔡余杜叶程苏魏吕丁沈姚卢姜崔谭陆汪范廖贾夏韦邹孟熊秦邱薛김이박최정강조윤장임"
)
_JAPANESE_SURNAMES = """
    佐藤 鈴木 高橋 田中 伊藤 渡辺 渡邊 山本 中村 小林 加藤 吉田 山田 佐々木 山口 松本 井上 木村
    斎藤 斉藤 清水 山崎 池田 橋本 阿部 石川 山下 中島 石井 小川 前田 岡田 長谷川 藤田 後藤 近藤 村上
    遠藤 青木 坂本 福田 太田 西村 藤井 金子 岡本 藤原 中野 三浦 原田 中川 松田
""".split()
_ENDINGS = ("", *"aoyиайяь", "ий", "ый", "ая", "ov", "os", "us", "nen", "οσ", "ησ", "ασ")
# What O'Neill loses with its apostrophe, and what Arabic and Hebrew join to a word's start.
_PREFIX = re.compile("[od](?=[a-z]{4})|[وف]?(?:لل|[بكل]?ال|[بكل])|و|ו?[בהכלמש]|ו")
# They stand between other words as often as in a name.
_PARTICLES = frozenset("al bin da das de del della den der di dos du el la le ten ter van von".split())
_CALENDAR = (
    r"(?:Jan(?:uary)?|Feb(?:ruary)?|Mar(?:ch)?|Apr(?:il)?|May|June?|July?|Aug(?:ust)?|Sep(?:t|tember)?|Oct(?:ober)?"
    r"|Nov(?:ember)?|Dec(?:ember)?|(?:Mon|Tues|Wednes|Thurs|Fri|Satur|Sun)days?)"
)
# "April and June" alone may be two people.
_TIME = re.compile(
    rf"\b(?:(?i:in|during|since|until)|(?i:from)(?= \w+ to )) {_CALENDAR}(?:(?:,| to| and| or) {_CALENDAR})*\b(?!['’])"
)
_UMLAUTS = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue", "å": "aa"})
# How each month starts in English, German, Dutch, French, Spanish, Italian and Portuguese.
_MONTHS = (
    "jan|ene|gen feb|fev mar|maa|mrt apr|abr|avr may|mai|mei|mag jun|juin|giu jul|juil|lug aug|ago|aou sep|set"
    " oct|okt|ott|out nov dec|dez|dic"
).split()
_DATE = re.compile(
    rf"""(?<![\w./-])(?: (?P<y1>[12]\d{{3}})[-/.年]?(?P<m1>\d\d?)[-/.月]?(?P<d1>\d\d?)日?
       | (?P<a>\d\d?)(?P<s>[-/.])[ ]?(?P<b>\d\d?)(?P=s)[ ]?(?P<y2>\d{{4}}|\d\d)
       | (?P<d3>\d\d?)(?:st|nd|rd|th|er|\.)?[-/ ]?(?:(?:of|de)[ ])?
         (?P<m3>(?:{"|".join(_MONTHS)}|mär|fév|aoû|déc)[a-zç]*)\.?,?[-/ ]?(?:del?[ ])?(?P<y3>\d{{4}}|\d\d)
       | (?P<m4>{MONTH})[a-z]*\.?[ ](?P<d4>\d\d?)(?:st|nd|rd|th)?,?[ ](?P<y4>\d{{4}}) )(?!\d)""",
    re.VERBOSE | re.IGNORECASE | re.ASCII,
)


def fold(text: str) -> str:
    letters = (char for char in unicodedata.normalize("NFKD", text) if unicodedata.category(char)[0] != "M")
    return text.lower() if text.isascii() else "".join(letters).lower().translate(_TO_FOLDED_LETTERS)


def follows_subject_word(question: str, span: Span) -> bool:
    return bool(_SUBJECT_WORD.search(question[max(span[0] - 80, 0) : span[0]]))


class TypedTexts:
    def __init__(self, question: str, *, is_code: bool) -> None:
        """In code, a NUL parts texts that are known to be real."""
        self.question, self._is_code = question, is_code
        self._in_times = {index for found in _TIME.finditer(question) for index in range(*found.span())}
        self.phrases = self._find_phrases()
        self.dates = list(self._find_dates())
        self.numbers = self._find_numbers()
        self.words = self._find_words()
        self.literals = self._find_literals()

    @property
    def may_be_in_text(self) -> bool:
        is_long = any(len(digits) >= 5 for digits in self.numbers)
        spans = (span for each in self.words.values() for span, _ in each)
        return bool(self.dates or self.literals) or is_long or any(self.may_be_name(span, False) for span in spans)

    def is_introduced(self, span: Span) -> bool:
        start, end = span
        if self._is_code:
            is_alone = self.question[start - 1 : start] == "\0" and self.question[end : end + 1] in ("", "\0")
            # Code lists numeric identifiers with no word to introduce them.
            if is_alone or (end - start >= 3 and self.question[start:end].isdecimal()):
                return True
        return follows_subject_word(self.question, span)

    def is_unspaced(self, span: Span) -> bool:
        return bool(re.match(f"[{_UNSPACED}]", self.question[span[0]]))

    def starts_with_a_surname(self, span: Span) -> bool:
        text = self.question[slice(*span)]
        return (text[0] in _SURNAMES and len(text) == 3) or text.startswith(tuple(_JAPANESE_SURNAMES))

    def may_be_name(self, span: Span, is_among_names: bool) -> bool:
        """`is_among_names` if a column of people has it, which makes a name of "Rose"."""
        word, kind = self.question[slice(*span)], kind_of(self.question[slice(*span)])
        if self.is_unspaced(span):
            return True
        if self.is_introduced(span) and is_among_names and kind not in (Kind.TERM, Kind.WORD, Kind.FRAGMENT):
            return word[0].isupper() or kind is not Kind.TERM_AND_NAME
        if word in _PARTICLES or span[0] in self._in_times or (not is_among_names and re.fullmatch(_CALENDAR, word)):
            return False
        if len(word) < 3 and not (is_among_names and word.istitle() and kind is Kind.NAME):
            return False
        if (word.isupper() and not is_among_names and is_gene(word)) or (
            word[0].isupper()
            and _METHOD.match(self.question, span[1])
            and not (is_among_names and kind is Kind.UNKNOWN)
        ):
            return False
        if kind in (Kind.NAME, Kind.UNKNOWN):
            return is_among_names or not is_standard(word)
        opens_sentence = bool(re.search(r"(^|[.?!:\n\0])\W*$", self.question[max(span[0] - 6, 0) : span[0]])) and (
            span[0] < 6 or not self.question[span[0] - 6 : span[0]].strip(" ").isalnum()
        )
        following = self.question[span[1] : span[1] + 6]
        if kind is Kind.TERM_AND_NAME and re.match(r" \d{1,3}\b", following):
            return False  # Day 7
        is_capital = word.istitle() and (not opens_sentence or bool(re.match(r"(['’]s| is| was| ha[sd])\b", following)))
        return is_capital and (kind is Kind.WORD_AND_NAME or (is_among_names and kind is not Kind.TERM))

    def _find_phrases(self) -> dict[str, list[Span]]:
        """Every run of words, without its spaces and punctuation."""
        question, pieces = self.question, list(_PIECE.finditer(self.question))
        phrases: defaultdict[str, list[Span]] = defaultdict(list)
        is_inside = re.compile(rf"[^\W_{_UNSPACED}]{{2}}").match
        folded = [fold(piece[0]) for piece in pieces]
        for index, first in enumerate(pieces):
            if (
                first.start()
                and is_inside(question, first.start() - 1)
                and not follows_subject_word(question, first.span())
            ):
                continue
            for count, last in enumerate(pieces[index : index + _MOST_PIECES], start=1):
                typed = question[first.start() : last.end()]
                if "\0" not in typed and not is_inside(question, last.end() - 1):
                    plain = "".join(folded[index : index + count])
                    for spelling in (
                        {plain} if plain.isascii() and typed.isascii() and "e" not in plain else _respellings(typed)
                    ):
                        phrases[re.sub(r"[\W_]+", "", spelling)].append((first.start(), last.end()))
        return phrases

    def _find_numbers(self) -> dict[str, list[Span]]:
        """By their last nine digits, which a country code does not change, without leading zeros."""
        numbers: defaultdict[str, list[Span]] = defaultdict(list)
        for group in re.finditer(r"(?<![\d.])\+?\(?\d(?:(?:[\d ()./-]|,(?=\d{3})){0,40}\d)?", self.question):
            runs = list(re.finditer(r"\+?\(?\d+", group[0]))
            for index, first in enumerate(runs):
                for last in runs[index : index + 6]:
                    span = (group.start() + first.start(), group.start() + last.end())
                    typed = self.question[slice(*span)]
                    digits = re.sub(r"\D", "", typed)
                    is_amount = digits.endswith("000") or re.fullmatch(r"\d+\.\d+|\d{1,3} ?- ?\d{1,3}", typed)
                    is_fraction = self.question[span[0] - 1 : span[0]] == "." and len(runs) == 2
                    is_introduced = first is last and self.is_introduced(span)
                    if is_introduced or (len(digits.lstrip("0")) >= 5 and not is_amount and not is_fraction):
                        numbers[digits[-9:].lstrip("0")].append(span)
        return numbers

    def _find_words(self) -> dict[str, list[tuple[Span, int]]]:
        """Each form that the data may have, with where it is typed and how loosely."""
        forms: defaultdict[str, list[tuple[Span, int]]] = defaultdict(list)
        for word in WORD.finditer(self.question):
            if len(word[0]) < 2 or not self.may_be_name(word.span(), True):
                continue
            exact = _respellings(word[0])
            is_inflected = kind_of(word[0]) in (Kind.NAME, Kind.UNKNOWN, Kind.FRAGMENT)
            shortest = 4 if fold(word[0]).isascii() else 3
            stems = {each[:-cut] for each in exact for cut in (1, 2, 3) if len(each) - cut >= shortest and is_inflected}
            loose = {stem + ending for stem in stems for ending in _ENDINGS} | {
                each[:-1] for each in exact if each.endswith("s") and len(each) > 3
            }
            if is_inflected and (prefix := _PREFIX.match(plain := fold(word[0]))) and len(plain) - prefix.end() > 2:
                loose |= {plain[prefix.end() :], "ال" + plain[prefix.end() :]}
            for form in exact | loose:
                forms[form].append((word.span(), int(form not in exact)))
        return forms

    def _find_literals(self) -> dict[str, list[Span]]:
        """In lower case."""
        literals: defaultdict[str, list[Span]] = defaultdict(list)
        for code in re.finditer(r"[A-Za-z0-9][A-Za-z0-9_.@+-]*[A-Za-z0-9]", self.question):
            text = code[0]
            is_code = len(text) >= 6 and re.search("[A-Za-z]", text) and len(re.findall(r"\d", text)) >= 3
            if "@" in text or (is_code and not is_gene(text) and not is_feature_code(text)):
                literals[text.lower()].append(code.span())
        for run in re.finditer(f"[{_UNSPACED}]{{2,}}", self.question):
            for start in range(run.start(), run.end() - 1):
                for end in range(start + 2, min(start + 4, run.end()) + 1):
                    literals[self.question[start:end]].append((start, end))
        return literals

    def _find_dates(self) -> Iterator[tuple[Span, date, list[str]]]:
        for found in _DATE.finditer(self.question):
            if found["y1"] and found[0].isdecimal() and len(found[0]) < 8:
                continue
            year = next(found[name] for name in ("y1", "y2", "y3", "y4") if found[name])
            name = fold(found["m3"] or found["m4"] or "")
            month = next((str(n) for n, start in enumerate(_MONTHS, 1) if re.match(start, name)), found["m1"])
            pairs = (
                [(found["b"], found["a"]), (found["a"], found["b"])]
                if found["a"]
                else [(month, found["d1"] or found["d3"] or found["d4"])]
            )
            for number in [int(year)] if len(year) == 4 else [1900 + int(year), 2000 + int(year)]:
                for month, day in pairs:
                    with suppress(ValueError):
                        yield found.span(), (moment := date(number, int(month), int(day))), _spellings_of(moment)


def _respellings(text: str) -> set[str]:
    """Müller, Mueller and Muller are one name."""
    return {fold(text), fold(text.lower().translate(_UMLAUTS)), re.sub("(?<=[aou])e", "", fold(text))}


def _spellings_of(day: date) -> list[str]:
    spellings = {day.strftime("%Y%m%d"), str((day - date(1899, 12, 30)).days)}
    for d, m in {(f"{day.day}", f"{day.month}"), (f"{day.day:02}", f"{day.month:02}")}:
        for year in (str(day.year), f"{day.year % 100:02}"):
            spellings |= {
                joint.join(parts) for joint in "-/." for parts in ((d, m, year), (m, d, year), (str(day.year), m, d))
            }
            for name in (day.strftime("%b"), day.strftime("%B")):
                spellings |= {
                    *(joint.join((d, name, year)) for joint in ("", "-", "/", " ")),
                    f"{name} {d} {year}",
                    f"{name} {d}, {year}",
                }
    return sorted(spellings, key=lambda text: (-len(text), text))
