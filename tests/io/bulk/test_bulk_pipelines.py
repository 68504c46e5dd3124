"""Pipelines' own files, against what pandas finds in them."""

import shutil

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import celltally as ct
from celltally._utils.decisions import recording
from celltally.io.bulk.reader import read_bulk
from celltally.io.tables.lengths import transcript_lengths
from celltally.io.tables.text_matrix import open_matrix

NO_HEADER = {"header": None}
# File, how pandas reads it, the rows and columns that are expression, the unit, the lengths.
FILES = [
    ("featurecounts/featureCounts.txt", {"skiprows": 1}, np.s_[:, 5:], "reads", "Length"),
    ("gct/downsampled.bam.gene_reads.gct", {"skiprows": 2}, np.s_[:, 1:], "reads", None),
    ("gct/downsampled.bam.gene_tpm.gct", {"skiprows": 2}, np.s_[:, 1:], "tpm", None),
    (
        "gdc/test_set_1.augmented_star_gene_counts.tsv.gz",
        {"skiprows": 1},
        np.s_[4:, 2:3],
        "reads",
        None,
    ),
    ("htseq/WTCHG_536273_229157.tsv", NO_HEADER, np.s_[:-5, 2:], "reads", None),
    ("htseq/counts.tsv", {}, np.s_[:-5, :], "reads", None),
    ("rsem/ERR188021.genes.results", {}, np.s_[:, 4:5], "tpm", "effective_length"),
    ("rsem/ERR188088.genes.results", {}, np.s_[:, 4:5], "tpm", "effective_length"),
    ("rsem/test.genes.results.gz", {}, np.s_[:, 4:5], "tpm", "effective_length"),
    ("star/ERR458837_subsamp_1ReadsPerGene.out.tab", NO_HEADER, np.s_[4:, 1:2], "reads", None),
    ("tximport/counts_tximport_no.csv", {"sep": ","}, np.s_[:, :], None, None),
    ("tximport/salmon.merged.gene_counts.tsv", {}, np.s_[:, 1:], None, None),
]


@pytest.fixture
def formats(shared):
    return shared / "data" / "formats"


def plain(path, **options):
    return pd.read_csv(
        path, index_col=0, keep_default_na=False, na_values=[""], **{"sep": "\t"} | options
    )


@pytest.mark.parametrize(("name", "options", "part", "unit", "length"), FILES)
def test_a_file_of_genes_reads_to_its_own_values(formats, name, options, part, unit, length):
    bulk, table = read_bulk(formats / name), plain(formats / name, **options)
    expected = table.iloc[part]
    assert list(bulk.genes.index) == list(expected.index)
    assert_allclose(bulk.values, expected, rtol=1e-12)
    assert bulk.unit == unit
    if expected.shape[1] > 1:
        assert list(bulk.samples) == list(expected.columns)
    if length:
        assert_allclose(bulk.lengths, table[length].replace(0, np.nan))


@pytest.mark.parametrize(
    ("name", "sample", "columns"),
    [
        ("salmon/ERR188021/quant.sf", "ERR188021", ("TPM", "NumReads", "EffectiveLength")),
        ("salmon/ERR188088/quant.sf", "ERR188088", ("TPM", "NumReads", "EffectiveLength")),
        ("kallisto/abundance.tsv", "kallisto", ("tpm", "est_counts", "eff_length")),
    ],
)
def test_transcripts_are_summed_through_a_map(formats, name, sample, columns):
    gene_of = plain(formats / "salmon/tx2gene.csv", sep=",")["GENEID"]
    table = plain(formats / name)
    tpm, counts, length = (table[column] for column in columns)
    bulk = read_bulk(formats / name, transcript_map=formats / "salmon/tx2gene.csv")
    assert (list(bulk.samples), bulk.unit) == ([sample], "tpm")
    assert_allclose(bulk.values[:, 0], tpm.groupby(gene_of).sum()[bulk.genes.index])
    assert len(bulk.genes) == gene_of.nunique()

    bulk = read_bulk(formats / name, transcript_map=gene_of, unit="reads")
    molecules = (counts / length).groupby(gene_of).sum()[bulk.genes.index]
    assert_allclose(bulk.values[:, 0], counts.groupby(gene_of).sum()[bulk.genes.index])
    assert_allclose(bulk.values[:, 0] / bulk.lengths, molecules, atol=1e-12)


def test_transcripts_need_a_map_that_fits(formats):
    with pytest.raises(
        ct.InputError, match=r"lists transcripts, such as 'NR_001526'.*`transcript_map`"
    ):
        read_bulk(formats / "kallisto/abundance.tsv")
    with pytest.raises(ct.InputError, match="`transcript_map` has only 0 of the 500 rows"):
        read_bulk(formats / "salmon/Sample_1.sf", transcript_map=formats / "gtf/annotation.gtf")


def test_gencode_transcripts_name_their_own_genes(formats):
    bulk, table = read_bulk(formats / "salmon/Sample_1.sf"), plain(formats / "salmon/Sample_1.sf")
    expected = table["TPM"].groupby(lambda name: name.split("|")[1], sort=False).sum()
    assert dict(zip(bulk.genes.index, bulk.values[:, 0], strict=True)) == pytest.approx(
        dict(expected)
    )
    assert (bulk.samples[0], bulk.genes["symbol"].iloc[1]) == ("Sample_1", "Casp2")


def test_a_gtf_gives_lengths_and_genes(formats):
    path = formats / "gtf/annotation.gtf"
    lines = pd.read_csv(path, sep="\t", comment="#", header=None)
    exons = lines[lines[2] == "exon"]
    names = [exons[8].str.extract(f'{key} "([^"]+)')[0] for key in ("gene_id", "transcript_id")]
    lengths = (exons[4] - exons[3] + 1).groupby(names).sum().rename_axis(["gene", "transcript"])
    medians = lengths.groupby(level=0).median()
    genes = pd.DataFrame(index=[*(medians.index + ".3"), "SLC2A5", "absent"])
    expected = [*medians, medians["ENSG00000142583"], np.nan]
    assert_array_equal(transcript_lengths(genes, path), expected)

    versioned = pd.Series(100.0, lengths.index.get_level_values(1) + ".9")
    bulk = read_bulk(versioned, transcript_map=path)
    assert_array_equal(bulk.values[:, 0], 100 * lengths.groupby(level=0).size()[bulk.genes.index])


def test_gct_1_3_skips_what_describes_rows_and_columns(formats):
    path = formats / "gct/mini_v1_3.gct"
    expected = plain(path, skiprows=2).iloc[5:, 5:].astype(float)
    ((genes, values),) = (matrix := open_matrix(path)).blocks()
    assert (matrix.columns, list(genes.index)) == (list(expected), list(expected.index))
    assert_array_equal(values, expected)
    with pytest.raises(ct.InputError, match="negative values"):
        read_bulk(path)


@pytest.mark.parametrize(
    ("shares", "column"), [((0.5, 0.5), 0), ((0.97, 0.03), 1), ((0.1, 0.9), 2)]
)
def test_the_strand_is_chosen_from_the_totals(tmp_path, shares, column):
    counts = np.outer([1000, 0, 3000], [1, *shares])
    table = pd.DataFrame([[9e6] * 3, *counts], ["N_unmapped", "A1", "B1", "C1"])
    table.to_csv(tmp_path / "s1_ReadsPerGene.out.tab", sep="\t", header=False)
    bulk = read_bulk(tmp_path)
    assert (list(bulk.samples), list(bulk.genes.index)) == (["s1"], ["A1", "B1", "C1"])
    assert_allclose(bulk.values[:, 0], counts[:, column])


def test_a_folder_or_list_gives_a_sample_for_each_file(formats, tmp_path):
    names = ["ERR188021", "ERR188088"]
    paths = [shutil.copy(formats / f"rsem/{name}.genes.results", tmp_path) for name in names]
    (tmp_path / "notes.txt").write_text("not a sample")
    with recording() as record:
        folder, listed = read_bulk(tmp_path), read_bulk(paths[::-1], unit="umi")
    assert (list(folder.samples), list(listed.samples)) == (names, names[::-1])
    assert_allclose(folder.values.T, [plain(path)["TPM"] for path in paths])
    assert_allclose(listed.values.T, [plain(path)["expected_count"] for path in paths[::-1]])
    assert record.decisions[0] == "took RSEM's column 'TPM', in 2 of 2 files"


def test_files_are_joined_by_gene_name(tmp_path):
    for name, content in {"a": "G1\t50\nG2\t60\nG3\t70\n", "b": "G3\t90\nG1\t80\nG1\t1\n"}.items():
        (tmp_path / f"{name}.txt").write_text(content)
    assert_array_equal(read_bulk(tmp_path).values, [[50, 81], [60, np.nan], [70, 90]])
    (tmp_path / "c.txt").write_text("H1\t50\nH2\t60\n")
    with pytest.raises(ct.InputError, match="list different genes"):
        read_bulk(tmp_path)
    (tmp_path / "c.txt").write_text("gene\tTPM\nG1\t50\n")
    with pytest.raises(ct.InputError, match="different kinds of values"):
        read_bulk(tmp_path)


def write_salmon(folder, tpm, lengths):
    for sample, values in tpm.items():
        table = {"Length": lengths + 200, "EffectiveLength": lengths, "TPM": values}
        table = pd.DataFrame(table | {"NumReads": values * lengths}).rename(lambda g: f"{g}-T")
        (folder / sample).mkdir()
        table.to_csv(folder / sample / "quant.sf", sep="\t", index_label="Name")
    return {"transcript_map": {f"{gene}-T": gene for gene in tpm.index}}


def write_featurecounts(folder, tpm, lengths):
    about = pd.DataFrame(
        {"Chr": "1;1", "Start": "5;90", "End": 9, "Strand": "+", "Length": lengths}
    )
    table = pd.concat([about, tpm.mul(lengths, axis=0)], axis=1)
    (folder / "counts.txt").write_text("# Program\n" + table.to_csv(sep="\t", index_label="Geneid"))
    return {}


def write_htseq(folder, tpm, lengths):
    for sample, values in tpm.mul(lengths, axis=0).items():
        lines = values.to_csv(sep="\t", header=False) + "__no_feature\t123456789\n"
        (folder / f"{sample}.htseq.counts").write_text(lines)
    return {"gene_lengths": lengths}


def write_rsem_isoforms(folder, tpm, lengths):
    for sample, values in tpm.items():
        table = {"gene_id": tpm.index, "effective_length": lengths, "expected_count": 1}
        table = pd.concat(pd.DataFrame(table | {"TPM": values * share}) for share in (0.2, 0.8))
        table.index = [f"NM_{number}" for number in range(len(table))]
        table.to_csv(folder / f"{sample}.isoforms.results", sep="\t", index_label="transcript_id")
    return {}


def write_stringtie(folder, tpm, lengths):
    for sample, values in tpm.items():
        table = {"Gene Name": "-", "Reference": 1, "Strand": "+", "Start": 1, "End": lengths}
        table = pd.DataFrame(table | {"Coverage": 1, "FPKM": 1, "TPM": values})
        table.to_csv(folder / f"{sample}.tab", sep="\t", index_label="Gene ID")
    return {"gene_lengths": lengths}


@pytest.mark.parametrize(
    "write", [write_salmon, write_featurecounts, write_htseq, write_rsem_isoforms, write_stringtie]
)
def test_a_pipelines_folder_gives_the_fractions_of_its_tpm(tmp_path, toy, toy_reference, write):
    lengths = pd.Series(np.random.default_rng(0).integers(300, 9000, 500), toy.bulk.index)
    result = ct.deconvolve(tmp_path, toy_reference, **write(tmp_path, toy.bulk, lengths))
    expected = ct.deconvolve(toy.bulk, toy_reference, unit="tpm", gene_lengths=lengths)
    pd.testing.assert_frame_equal(result.fractions, expected.fractions, atol=1e-6)
