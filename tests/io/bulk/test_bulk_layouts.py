"""Tables that are not plain genes by samples, and files that are not plain text."""

import gzip
import io
import tarfile
import zipfile

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import celltally as ct
from celltally.io.bulk.reader import read_bulk
from celltally.io.tables.side_tables import read_table

GENES = pd.Index([f"G{number}" for number in range(60)], name="gene")
COUNTS = pd.DataFrame(
    np.random.default_rng(0).lognormal(4, 2, (60, 4)).round(), GENES, ["A", "B", "t", "Zoë"]
)
COUNTS.iloc[3, 1] = 0
TPM = (COUNTS.div(np.arange(1, 61), axis=0) * 100).round(3)
TEXT = COUNTS.to_csv(sep="\t", float_format="%.0f")


def assert_reads_as(source, table, **options):
    bulk = read_bulk(source, **options)
    assert list(bulk.samples) == list(table.columns)
    assert list(bulk.genes.index) == list(table.index)
    assert_allclose(bulk.values, table)
    return bulk


@pytest.fixture
def saved(tmp_path):
    def save(content, name="bulk.txt"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


def long(table, value="value"):
    return table.reset_index().melt("gene", var_name="sample", value_name=value)


LONG = {
    "plain": long(COUNTS),
    "sample first": long(COUNTS)[["sample", "gene", "value"]],
    "by gene": long(COUNTS).iloc[np.arange(240).reshape(4, 60).T.ravel()],
    "annotated": long(COUNTS, "count").assign(
        group=np.repeat(["x", "y"], 120),
        age=np.repeat([30, 41, 52, 63], 60),
        length=[*range(900, 960)] * 4,
    ),
    "two units": long(TPM, "TPM").assign(counts=long(COUNTS)["value"]),
    "untidy": pd.concat(
        [
            long(COUNTS).replace({"sample": {"B": " B "}}),
            pd.DataFrame({"gene": ["Total"], "value": 9.0}),
        ],
        ignore_index=True,
    ),
    "without zeros": long(COUNTS).query("value > 0"),
}


@pytest.mark.parametrize("form", LONG)
def test_a_long_table_is_widened(saved, form):
    assert_reads_as(LONG[form], COUNTS)
    for row_numbers in (False, True):
        assert_reads_as(saved(LONG[form].to_csv(index=row_numbers)), COUNTS)


def test_a_long_tables_samples_may_be_numbers_or_take_two_columns():
    numbered = COUNTS.set_axis(["1", "2", "3", "4"], axis=1)
    assert_reads_as(long(numbered).astype({"sample": int}), numbered)
    table = long(COUNTS).assign(
        sample=np.repeat(["a", "b"], 120), time=np.tile(np.repeat(["am", "pm"], 60), 2)
    )
    assert_reads_as(table, COUNTS.set_axis(["a_am", "a_pm", "b_am", "b_pm"], axis=1))
    assert_reads_as(COUNTS.stack(), COUNTS)


def test_a_pair_that_a_long_table_lacks_is_missing():
    expected = COUNTS.copy()
    expected.iloc[5, 1] = np.nan
    assert_reads_as(long(COUNTS).drop(65), expected)


def test_a_long_table_with_two_unknown_measures_is_refused():
    with pytest.raises(ct.InputError, match=r"long table.*'value', 'other'"):
        read_bulk(long(COUNTS).assign(other=long(TPM)["value"]))


def test_a_long_table_may_have_more_rows_than_the_limit_of_genes(saved, monkeypatch):
    from celltally._utils.limits import LIMITS

    monkeypatch.setitem(LIMITS, "genes", 100)
    assert_reads_as(saved(long(COUNTS).to_csv(index=False)), COUNTS)


def test_repeated_genes_with_annotation_stay_rows():
    table = pd.concat([COUNTS, COUNTS]).assign(name=[f"isoform{n}" for n in range(120)])
    assert_array_equal(read_bulk(table).values, pd.concat([COUNTS, COUNTS]))


@pytest.mark.parametrize(
    "columns",
    [
        ["baseMean", "log2FoldChange", "lfcSE", "stat", "pvalue", "padj"],
        ["logFC", "logCPM", "F", "PValue", "FDR"],
        ["logFC", "AveExpr", "t", "P.Value", "adj.P.Val", "B"],
        ["p_val", "avg_log2FC", "pct.1", "pct.2", "p_val_adj"],
        ["log2FoldChange_AvsB", "stat_AvsB", "AvsB.pvalue", "AvsB.padj"],
    ],
)
def test_the_results_of_a_test_are_no_samples(saved, columns):
    results = pd.DataFrame(np.random.default_rng(0).random((60, len(columns))), GENES, columns)
    counts = COUNTS.rename(columns={"B": "b2", "t": "t2"})
    for source in (results, saved(results.to_csv())):
        with pytest.raises(ct.InputError, match="results of a test for differential expression"):
            read_bulk(source)
    for table in (results.join(counts), counts.join(results)):
        assert_reads_as(table, counts)
        assert_reads_as(saved(table.to_csv()), counts)


def test_samples_may_have_the_names_of_statistics():
    assert_reads_as(COUNTS.assign(padj=0.5, logFC=1.0), COUNTS)


@pytest.mark.parametrize(
    ("counts", "tpm"),
    [
        ("{}_count", "{}_TPM"),
        ("counts.{}", "FPKM.{}"),
        ("{} Read Count", "{} (tpm)"),
        ("{}", "{}_fpkm"),
    ],
)
def test_of_two_units_one_is_taken(counts, tpm):
    table = TPM.rename(columns=tpm.format).join(COUNTS.rename(columns=counts.format))
    assert_reads_as(table, COUNTS, unit="reads")
    assert assert_reads_as(table, TPM, unit="tpm").unit == "tpm"
    assert_reads_as(table, TPM if counts == "{}" else COUNTS)


def test_different_samples_keep_the_units_in_their_names():
    table = COUNTS.set_axis(["a_count", "b_count", "c_tpm", "a_tpm"], axis=1)
    assert_reads_as(table, table)


def series_matrix(table, closing="!series_matrix_table_end\n"):
    about = ("!Sample_description" + '\t"Blood, of a donor"' * 4 + "\n") * 300
    return f'!Series_title\t"Blood"\n\n{about}!series_matrix_table_begin\n{table}{closing}'


def test_a_geo_series_matrix(saved):
    text = TEXT.replace("gene", '"ID_REF"')
    assert_reads_as(saved(gzip.compress(series_matrix(text).encode()), "GSE1.txt.gz"), COUNTS)
    with pytest.raises(ct.InputError, match="supplementary files"):
        read_bulk(saved(series_matrix(text.splitlines(True)[0])))
    with pytest.raises(ct.InputError, match="cut short"):
        read_bulk(saved(series_matrix(text, closing="")))


@pytest.mark.parametrize(
    "rows", ["gene_id" + "\tnormalized_count" * 4, "group\tx\tx\ty\ty\nsex\tF\tM\tF\tM"]
)
def test_further_headers_are_passed_over(saved, rows):
    header, body = TEXT.replace("gene", "Hybridization REF").split("\n", 1)
    assert_reads_as(saved(f"{header}\n{rows}\n{body}"), COUNTS)


def test_a_second_header_tells_repeated_names_apart(saved):
    assert_reads_as(saved("group\tx\tx\ty\ty\n" + TEXT), COUNTS)
    measures = {
        "raw_count": COUNTS,
        "scaled_estimate": TPM,
        "transcript_id": "uc" + TPM.astype(str),
    }
    table = pd.concat(measures, axis=1).swaplevel(axis=1)[COUNTS.columns].rename_axis(None)
    path = saved(table.rename_axis(["Hybridization REF", "gene_id"], axis=1).to_csv(sep="\t"))
    assert assert_reads_as(path, COUNTS).unit == "reads"
    assert_reads_as(path, TPM, unit="tpm")


def zipped(files):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return packed.getvalue()


def tarred(files):
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w:gz") as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return packed.getvalue()


ARCHIVES = pytest.mark.parametrize(("name", "pack"), [("a.zip", zipped), ("a.tar.gz", tarred)])


@ARCHIVES
def test_an_archive_is_read_as_its_folder(saved, name, pack):
    table = {"x/table.data": TEXT.encode(), "__MACOSX/x/._table.data": b"\0", "../out.tsv": b"\0"}
    assert assert_reads_as(saved(pack(table), name), COUNTS).name.endswith(name)
    files = {
        f"run/{sample}.txt.gz": gzip.compress(values.to_csv(sep="\t", header=False).encode())
        for sample, values in COUNTS.items()
    }
    files["README.txt"] = b"Counts.\n"
    assert_reads_as(saved(pack(files), name), COUNTS[["A", "B", "Zoë", "t"]])


@ARCHIVES
def test_errors_name_the_archive(saved, name, pack):
    path = saved(pack({"table.tsv": b"gene\n"}), name)
    with pytest.raises(ct.InputError, match=str(path)):
        read_bulk(path)
    with pytest.raises(ct.InputError, match=f"cannot read {path}"):
        read_bulk(saved(pack({"table.tsv": TEXT.encode()})[:400], name))


def test_any_table_may_be_zipped_alone(saved):
    assert read_table(saved(zipped({"s.tsv": TEXT}), "s.zip"), what="it").shape == (60, 4)
    with pytest.raises(ct.InputError, match="holds 2 files"):
        read_table(saved(zipped({"a.tsv": TEXT, "b.tsv": TEXT}), "s.zip"), what="it")


def test_a_gdc_download(saved):
    for number, (sample, counts) in enumerate(COUNTS.items()):
        name = f"{sample}.rna_seq.augmented_star_gene_counts.tsv"
        table = pd.DataFrame({"unstranded": counts, "stranded_first": 1, "stranded_second": 1})
        saved(table.to_csv(sep="\t"), f"gdc/{number}/{name}")
        saved(bytes(range(256)), f"gdc/{number}/logs/{name}.parcel")
    assert_reads_as(saved("id\tfilename\n", "gdc/MANIFEST.txt").parent, COUNTS)


def test_content_counts_and_not_the_name(saved, tmp_path):
    assert_reads_as(saved(TEXT, "bulk.xls"), COUNTS)
    COUNTS.to_excel(book := tmp_path / "book.xlsx")
    for name in ("bulk.xls", "bulk.csv"):
        assert_reads_as(saved(book.read_bytes(), name), COUNTS)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_excels_encodings(saved, encoding):
    text = TEXT.replace("\n", "\r\n").encode(encoding)
    assert_reads_as(saved(text), COUNTS)
    assert_reads_as(saved(gzip.compress(text)), COUNTS)
    labels = "cell,type\n" + "AAAC,rod\n" * 30_000 + "TTTG,Müller glia – naïve\n"  # noqa: RUF001
    table = read_table(saved(labels.encode(encoding)), what="the labels")
    assert table.loc["TTTG", "type"] == "Müller glia – naïve"  # noqa: RUF001


def test_a_table_that_is_cut_off(saved):
    text = TPM.to_csv(float_format="%.3f")
    assert_reads_as(saved(text.rstrip()), TPM)
    for cut in (2, 4, 20):
        with pytest.raises(ct.InputError, match="cut short"):
            read_bulk(saved(text[:-cut]))
    # Whole numbers, or a name, do not show where they end.
    for unended in (TEXT.rstrip(), TEXT + "G6"):
        with pytest.warns(ct.CelltallyWarning, match="no line break after its last line"):
            assert_reads_as(saved(unended), COUNTS)
