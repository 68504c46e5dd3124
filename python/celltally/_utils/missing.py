"""The words that stand for a missing value. They differ on purpose, by what else a word may be."""

IN_NUMBERS = ("", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "-", ".")  # in any case
# A sample sheet's words, in any case. "None" is in neither set, since it is a common treatment.
IN_SAMPLE_SHEETS = {
    *("", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", ".", "?", "missing", "not available"),
    *("#null!", "#div/0!", "#value!", "#ref!", "#num!"),  # Excel
    *("'--", "not reported", "[not available]", "[not evaluated]", "[unknown]"),  # GDC and TCGA
}
DASHES = {"-", "\N{MINUS SIGN}", "\N{EN DASH}", "\N{EM DASH}"}
# These are missing among numbers. Among groups they may be a genotype, a stain or a treatment.
GROUPS_OR_MISSING = {*DASHES, "--", "null", "unknown", "not applicable"}
IN_GENE_IDENTIFIERS = ("", "NA", "nan", "-", "?")  # by case, since "Na" or "Nan" may be a gene
IN_LABEL_FILES = ("NA", "NaN", "#N/A")  # as R, NumPy and Excel write it
IN_LABELS = ("", "nan", "<NA>")  # as pandas turns it into text; in an object, "NA" is a real label
