"""Words that mean the same in anyone's data."""

import re
import unicodedata

MISSING_MARKERS = frozenset(
    [
        "na",
        "n/a",
        "n.a.",
        "nan",
        "null",
        "<na>",
        "#n/a",
        "#num!",
        "#value!",
        "#div/0!",
        "inf",
        "-inf",
        ".",
        "-",
        "?",
    ]
)
NON_ANSWERS = frozenset(
    ["unknown", "missing", "none", "other", "nd", "n.d.", "refused", "declined", "pending"]
)

# Names of columns that say who a row is about.
SUBJECT_TERMS = frozenset(
    """accession barcode donor email firstname fullname id identifier ids individual initials lastname mrn
    name names nachname nhs nom participant patient patientid person pid proband sample sampleid samples
    specimen ssn subj subject subjectid subjid surname usubjid vorname""".split()
)
# Words common in column names and rare in cells, with the field's abbreviations that no dictionary has.
COLUMN_TERMS = SUBJECT_TERMS | frozenset(
    """address adj admission age alt alter apgar apoe arm ast ave avg barthel batch beta biotype birth bmi
    bp braak category cell charlson chr chrom chromosome city class cluster code cohort col comment
    comments conc condition count country cpg cpm creatinine crp date datum dbp description diagnose
    diagnosis disease dob dose drug dx ecog edad egfr end ensembl entrez ethnicity event expr expression
    fc fdr feature fpkm freq gender gene geneid genes genotype geschlecht gewicht glasgow gleason glucose
    grade group gruppe hb hba hdl height hgnc histology hospital hr icd index karnofsky label ldl length
    level lfc library locus log logfc marker mean measure measurement metabolite mg ml mmhg mmol mmse nr
    note notes num number os outcome padj pct pfs phenotype phone poids pos position probe protein psa
    pval pvalue qc qval race rbc ref region replicate response result rin rna rpkm rsid sbp score sd se
    sex sexe sexo site smoker snp stage start stat status strand study symbol temp time timepoint tissue
    tnm tpm transcript treatment tsh type unit val value variable variant visit wbc weight width year
    zip""".split()
)

_TOKEN = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[^\W\d_]+")


def without_accents(text: str) -> str:
    if text.isascii():
        return text
    return "".join(char for char in unicodedata.normalize("NFKD", text) if not unicodedata.combining(char))


def name_tokens(name: str) -> list[str]:
    """The words of snake_case, camelCase and ordinary text, in their own letter case."""
    return _TOKEN.findall(without_accents(name))


def has_term(name: str, terms: frozenset[str]) -> bool:
    return any(token.lower() in terms for token in name_tokens(name))
