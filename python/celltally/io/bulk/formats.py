"""What the files of RNA-seq pipelines hold, and which of their columns to take."""

import re
from dataclasses import dataclass

import numpy as np

from celltally._utils.arrays import Floats


@dataclass(frozen=True)
class Format:
    """A pipeline's file for one sample. Its columns of numbers are measures, not samples."""

    name: str
    tpm: str | None
    counts: tuple[str, ...] = ()  # one column; or unstranded, forward and reverse
    prefers_counts: bool = False

    def column(self, columns: list[str], values: Floats, unit: str | None) -> tuple[str, str]:
        """The column to take, given the unit that the user declared, and that column's unit."""
        wants_counts = self.prefers_counts if unit is None else unit != "tpm"
        if self.tpm in columns and not (wants_counts and self.counts):
            return self.tpm, "tpm"
        if len(self.counts) == 1:
            return self.counts[0], "reads"
        forward, reverse = (np.nansum(values[:, columns.index(name)]) for name in self.counts[1:])
        strand = 1 if forward > _STRANDED * reverse else 2 if reverse > _STRANDED * forward else 0
        return self.counts[strand], "reads"


_STRANDED = 4  # a stranded library has many times the reads on one strand that it has on the other
STRANDS = ("unstranded", "stranded_first", "stranded_second")
FORMATS = (
    Format("salmon", "TPM", ("NumReads",)),
    Format("kallisto", "tpm", ("est_counts",)),
    Format("RSEM", "TPM", ("expected_count",)),
    # GDC's TPM ignores the strand and divides by the union of exons, so its counts serve better.
    Format("STAR", "tpm_unstranded", STRANDS, prefers_counts=True),
)
STRINGTIE = Format("StringTie", "TPM")

# Rows that tally reads which went to no gene, by the counter that writes them.
SUMMARY_ROWS = {
    "STAR": ("N_unmapped", "N_multimapping", "N_noFeature", "N_ambiguous"),
    "HTSeq": tuple(
        prefix + name
        for name in (
            "no_feature",
            "ambiguous",
            "too_low_aQual",
            "not_aligned",
            "alignment_not_unique",
        )
        for prefix in ("__", "")
    ),
}
TOTAL = re.compile(r"(?i)(grand )?total|sum")
SUMMARY_COLUMN = re.compile(rf"{TOTAL.pattern}|mean|average")
FEATURECOUNTS_COLUMNS = ["Chr", "Start", "End", "Strand", "Length"]

# A lone column of numbers may be headed by its unit in place of a sample's name.
UNIT_OF_HEADING = {
    **dict.fromkeys(["count", "counts", "reads", "rawcount", "rawcounts", "readcount"], "reads"),
    **dict.fromkeys(["tpm", "fpkm", "rpkm"], "tpm"),
}

# The files to take from a folder: those of the first pattern that finds any.
PIPELINE_FILES = [
    re.compile(rf"{name}(\.(gz|bz2|xz))?")
    for name in (
        *(r"quant\.genes\.sf", r".*\.sf", r"abundance\.tsv", r".*\.genes\.results"),
        *(r".*\.isoforms\.results", r".*ReadsPerGene\.out\.tab", r".*star_gene_counts\.tsv"),
        r".*\.htseq\.counts",
    )
]
# GDC, GEO and Firehose put lists and notes beside the tables.
TABLE_NAME = re.compile(
    r"(?i)(?!(readme|manifest|annotations|filelist|md5sums?)\.|gdc_(manifest|sample_sheet))"
    r"[^.~].*\.(tsv|csv|txt|tab|counts?|gct|xlsx?)(\.(gz|bz2|xz))?"
)
# What is left of a file's name without this is the sample's name; if nothing, its folder's is.
NOT_THE_SAMPLE = re.compile(
    r"(?i)(^quant(\.genes)?|^abundance|[._]?ReadsPerGene\.out|\.(genes|isoforms)"
    r"|\.rna_seq\.augmented_star_gene_counts|[._]htseq([._]counts?)?)?"
    r"(\.(tsv|csv|txt|tab|counts?|gct|xlsx?|sf|results))?(\.(gz|bz2|xz))?$"
)


def find_format(columns: list[str]) -> Format | None:
    """The pipeline that wrote a file with these columns of numbers."""
    if columns[-3:] == ["Coverage", "FPKM", "TPM"]:
        return STRINGTIE
    names = set(columns)
    return next((known for known in FORMATS if names.issuperset(known.counts)), None)
