"""The words that stand for a missing value. They differ on purpose, by what else a word may be."""

IN_NUMBERS = ("", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "-", ".")  # in any case
IN_SAMPLE_SHEETS = {*IN_NUMBERS, "?"} - {"none"}  # in any case; "None" is a common treatment
IN_GENE_IDENTIFIERS = ("", "NA", "nan", "-", "?")  # by case, since "Na" or "Nan" may be a gene
IN_LABEL_FILES = ("NA", "NaN", "#N/A")  # as R, NumPy and Excel write it
IN_LABELS = ("", "nan", "<NA>")  # as pandas turns it into text; in an object, "NA" is a real label
