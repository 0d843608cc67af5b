"""What the words around a number say that it is."""

import re
from functools import lru_cache
from typing import Literal

Meaning = Literal["name", "count", "share", "summary", "total", "extreme", "model", "freedom", "suppressed"]


def _any_of(words: str) -> re.Pattern[str]:
    return re.compile(rf"\b({'|'.join(word.replace('_', ' ') for word in words.split())})\b")


_PEOPLE = """patients? people persons? subjects? participants? individuals? cases? controls? deaths? events? wom[ae]n
    m[ae]n mothers? children babies infants? adults? rows? records? observations? admissions? visits? samples?
    responders? survivors? successes trials respondents? donors? discharges encounters episodes stays births"""
PEOPLE = _any_of(f"{_PEOPLE} obs (still_)?at_risk")
NUMBER_WORDS = "one two three four five six seven eight nine ten".split()
_AT_THE_END = r"(?:^|[:=]) *(?=\w+\.?$)"
# "At least one visit" and "Two Sample t-test" count nobody.
_BEFORE_PEOPLE = rf"(?<!least )(?<!than )\b(?=\w+ (?!sample )(?:\w+ )?{PEOPLE.pattern})"
COUNT_IN_WORDS = re.compile(rf"(?i)(?:{_AT_THE_END}|{_BEFORE_PEOPLE})(?P<word>{'|'.join(NUMBER_WORDS)})\b(?: \w+)?")
NUMBER_IN_WORDS = re.compile(rf"(?i)\b(?P<word>{'|'.join(NUMBER_WORDS)})\b(?: \w+)?")
THINGS = _any_of(
    """iterations groups arms variables columns parameters estimates clusters folds imputations components predictors
    df degrees"""
)
_COUNT = _any_of(
    f"""{_PEOPLE} n nn ns nobs n(cases|controls|events?|miss|risk) num number counts? freq frequency died missing na_s
    nas observed used left_out excluded included censored at_risk size randomi[sz]ed analy[sz]ed enrolled"""
)
_EXTREME = _any_of(
    "min max m(in|ax)im(um|a) range[ds]? ranging oldest youngest eldest heaviest lightest tallest outliers? peak nadir"
)
_SUPERLATIVE = _any_of("highest lowest longest shortest largest smallest earliest latest")
_NO_EXTREME = re.compile(r"inter ?quartile range|maximum likelihood|ml min|(normal|reference|in|of) range")
_SUMMARY = _any_of(
    """means? avg average medians? med sd stdev std_dev deviation var variance iqr q[13] p(25|50|75) qu [13]_?q
    quartiles?"""
)
_SHARE = _any_of(
    "percent percentage pct perc prop proportions? share rates? prev prevalence incidence mortality fraction risk"
)
_TOTAL = _any_of("totals? sum person_(years|days|time) pyears pyrs? py")
_MODEL = _any_of(
    """estimates? est coefs? coefficients? intercept slope beta odds ratio hazard se sem std_err(or)? stderr
    standard_error ci conf confidence interval [lu]cl lwr upr p_?val(ue)? pr padj p_adj fdr statistic chi chisq squared?
    wald logrank likelihood loglik aic bic deviance resid_dev concordance auc area_under cor corr correlation rho tau
    kappa sum_sq mean_sq smd expected log_?fc log_?2_?fold_?change emmean [tzf]_value (pairwise|multiple)_comparisons
    c_index stat relative_risk risk_(difference|reduction) number_needed"""
)
# These may as well head a column of counts, as F does beside M.
_MODEL_IF_FRACTION = _any_of(
    """p q t z f r r_?2 w v d or hr rr irr low high lower upper lo hi diff difference change effect test surv survival
    free o_e sensitivity specificity ppv npv accuracy nnt arr vif probability prob"""
)
_RATIO = re.compile(
    r"(?<![A-Z] )\b(a?OR|a?HR|RR|IRR)\b(?! [A-Z]{3})|\b[pP] *[=:]|^p$"
    r"|(?i:\b(crude|(un)?adj(usted)?)[_.](or|hr|rr)\b|\b(or|hr|rr)[_.](crude|(un)?adj(usted)?)\b)"
)
_NAME = _any_of(
    """stage grade group level type class category cluster table figure model step phase visit arm site week month year
    day quartile quintile tertile decile ecog score code rank version sheet var dose cycle time"""
)
PER_SO_MANY = re.compile(r"\bper ?(10*( ?000|k)|100)(?!\d)")
AT_RISK = re.compile(r"(?i)\b(at|n)[ ._]?risk")
LATER_STEP = _any_of(
    """after_(dropping|excluding|removing|exclusions?) remain(ing|ed)? analy[sz]ed complete_cases
    of_(which|whom|these|those|them)"""
)
FRACTION_IN_WORDS = re.compile(r"(?i)\b(?:half|(?:a|one|two|three|four)[ -](third|quarter|fifth)s?)(?= of\b)")
CUMULATIVE = _any_of("cum cumulative running to_date")
EITHER = _any_of("either union any")
UP_TO = _any_of("by up_to within below above under over at_(least|most)")
WHOLE_OF_OTHERS = _any_of(
    """patients people subjects participants admissions discharges procedures evaluable assessed tested screened
    eligible examined measured enrolled randomi[sz]ed itt"""
)
TOTAL_OF_OTHERS = re.compile(r"^(grand )?(total|sum|overall|all)\b|\b(total|overall)$")
SIZE_OF_GROUP = re.compile(r"(n|nobs|(number of |n )?(patients|people|subjects|participants)|population|denominator)")


@lru_cache(maxsize=20_000)
def plain(label: str) -> str:
    """In lower case, with spaces between its words."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=\d)(?=[A-Z]{2})", " ", label).replace("%", " percent ")
    return " ".join(re.findall(r"[^\W_]+", spaced.lower()))


def is_naming(label: str) -> bool:
    """Whether a number after this word, or under it, names something: stage 3, week 4."""
    return bool(_NAME.fullmatch(re.sub(r" ?\d+$", "", plain(label)).removesuffix("s").rpartition(" ")[2]))


@lru_cache(maxsize=20_000)
def meaning_of(label: str, *, is_whole: bool) -> Meaning | None:
    if point := re.fullmatch(r"X?([\d.]+)( ?)%", label.strip()):
        return "model" if point[2] else "extreme" if point[1] in ("0", "100") else "summary"
    words = _NO_EXTREME.sub(lambda found: "iqr" * found[0].startswith("inter"), plain(label))
    words = re.sub(r"\b(9[059]|80) percent\b", "", words)
    if _EXTREME.search(words):
        return "extreme"
    model = _MODEL.search(words) or (_RATIO.search(label) if is_whole else _MODEL_IF_FRACTION.fullmatch(words))
    summary, count = _SUMMARY.search(words), _COUNT.search(words) if is_whole else None
    if PER_SO_MANY.search(words) and not (model or summary):
        return "share"
    # "Median number of visits" is a median, and "number above the median" is a count.
    if count and all(count.start() < other.start() for other in (model, summary) if other):
        # aggregate() names a column resp_rate.n.
        is_share = (share := _SHARE.search(words)) and share.start() < count.start() and not label.endswith(".n")
        return "share" if is_share else "count"
    if summary and not (model and model.start() <= summary.start()):
        return "summary"
    if model or (
        not is_whole and (_RATIO.search(label) or _MODEL_IF_FRACTION.search(re.sub(r"\b(\w|or|low|high)\b", "", words)))
    ):
        return "model"
    if _SHARE.search(words):
        return "share"
    return "extreme" if _SUPERLATIVE.search(words) else "total" if _TOTAL.search(words) else None
