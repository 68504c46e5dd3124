"""Tables of genes by samples, as people save them."""

import anndata
import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import celltally as ct
from celltally._utils.decisions import recording
from celltally.io.bulk.reader import read_bulk

NAMES = ["01", "NA", "A-1", "1e3", "Zoë 2", "x,y"]


def text(make):
    return lambda frame, path: path.write_text(make(frame), encoding="utf-8", newline="")


def annotated(frame):
    about = {"Chr": 7, "Length": 1500, "description": 'a "kinase", putative; 5\'', "entrez": 9}
    return pd.concat([pd.DataFrame(about, frame.index), frame.assign(biotype="coding")], axis=1)


def gct(frame):
    table = pd.concat([pd.DataFrame({"Description": 0}, frame.index), frame], axis=1)
    return f"#1.2\n{len(frame)}\t{frame.shape[1]}\n" + table.to_csv(sep="\t", index_label="Name")


def with_blanks(frame):
    rows = [line.split("\t") for line in frame.to_csv(sep="\t").splitlines()]
    lines = ["\t".join(["", *row[:2], "", *row[2:], ""]) for row in rows]
    return "\n".join(["", *lines[:5], "", "\t" * (len(rows[0]) + 2), *lines[5:], "", ""])


WRITERS = {
    "plain.tsv": text(lambda f: f.to_csv(sep="\t")),
    "plain.csv": text(lambda f: f.to_csv()),
    "decimal_commas.csv": text(lambda f: f.to_csv(sep=";", decimal=",")),
    "semicolons_and_points.csv": text(lambda f: f.to_csv(sep=";")),
    "decimal_commas.tsv": text(lambda f: f.to_csv(sep="\t", decimal=",")),
    "grouped.csv": text(lambda f: f.map("{:,}".format).to_csv()),
    "windows.csv": text(lambda f: "\ufeff" + f.to_csv(lineterminator="\r\n", quoting=1)),
    "r.tsv": text(lambda f: f.to_csv(sep="\t", index_label=False)),
    "r_spaces.txt": text(lambda f: f.to_csv(sep=" ", index_label=False)),
    "empty_corner.csv": text(lambda f: f.rename_axis(None).to_csv()),
    "numbered.csv": text(lambda f: f.reset_index().to_csv()),
    "genes_last.csv": text(lambda f: f.assign(gene=f.index).to_csv(index=False)),
    "titled.tsv": text(lambda f: "# run 7, lane 2\nExpression, final\n\n" + f.to_csv(sep="\t")),
    "hashed.tsv": text(lambda f: "#" + f.to_csv(sep="\t")),
    "footed.tsv": text(
        lambda f: pd.concat([f, f.sum().to_frame("Total").T]).to_csv(sep="\t") + "\nSource: us\n"
    ),
    "blanks.tsv": text(with_blanks),
    "annotated.csv": text(lambda f: annotated(f).to_csv()),
    "samples_in_rows.csv": text(lambda f: f.T.assign(group="control").to_csv()),
    "table.gct": text(gct),
    "packed.tsv.gz": lambda f, path: f.to_csv(path, sep="\t"),
    "packed.csv.bz2": lambda f, path: f.to_csv(path),
    "packed.csv.xz": lambda f, path: f.to_csv(path),
    "book.xlsx": lambda f, path: f.to_excel(path, startrow=1),
    "data.h5ad": lambda f, path: anndata.AnnData(f.T).write_h5ad(path),
}
OBJECTS = {
    "gene column": lambda f: f.reset_index(),
    "annotated": annotated,
    "samples in rows": lambda f: f.T,
    "text cells": lambda f: f.astype(str),
    "nullable": lambda f: f.astype("Float64"),
    "two-level index": lambda f: f.set_index(f.index.str.lower(), append=True),
    "AnnData": lambda f: anndata.AnnData(f.T),
    "sparse AnnData": lambda f: anndata.AnnData(
        sparse.csr_matrix(f.T), pd.DataFrame(index=f.columns), pd.DataFrame(index=f.index)
    ),
    "tiny": lambda f: f * 1e-9,
    "up to 15": lambda f: f * (15 / f.max()),
    "split genes": lambda f: pd.concat([f * 0.25, f[::-1] * 0.75]),
}


@pytest.fixture(scope="module")
def frame(toy):
    return toy.bulk.set_axis(NAMES, axis=1).round(4)


@pytest.fixture(scope="module")
def run(toy_reference):
    return lambda bulk, **options: ct.deconvolve(bulk, toy_reference, unit="tpm", **options)


@pytest.fixture(scope="module")
def clean(frame, run):
    return run(frame).fractions


@pytest.mark.parametrize("name", WRITERS)
def test_each_way_of_saving_gives_the_same_result(tmp_path, frame, run, clean, name):
    WRITERS[name](frame, tmp_path / name)
    pd.testing.assert_frame_equal(run(tmp_path / name).fractions, clean, atol=1e-9)


@pytest.mark.parametrize("name", OBJECTS)
def test_each_kind_of_object_gives_the_same_result(frame, run, clean, name):
    pd.testing.assert_frame_equal(run(OBJECTS[name](frame)).fractions, clean, atol=1e-6)


@settings(max_examples=60)
@given(name=st.sampled_from(list(WRITERS)), seed=st.integers(0, 999), width=st.integers(1, 6))
@example(name="samples_in_rows.csv", seed=403, width=1)  # one sample, named 01
def test_values_and_names_survive_a_round_trip(tmp_path_factory, name, seed, width):
    random = np.random.default_rng(seed)
    genes = pd.Index([f"G{n}" for n in random.permutation(30)], name="gene")
    values = random.lognormal(5, 2, (30, width)).round(seed % 5) * (
        random.random((30, width)) > 0.2
    )
    frame = pd.DataFrame(values, genes, random.permutation(NAMES)[:width])
    WRITERS[name](frame, path := tmp_path_factory.mktemp("trip") / name)
    bulk = read_bulk(path, known_genes=pd.DataFrame(index=genes))
    assert (list(bulk.samples), list(bulk.genes.index)) == (list(frame), list(genes))
    assert_array_equal(bulk.values, values)


def test_annotation_is_used_and_reported(tmp_path, frame):
    annotated(frame).to_csv(tmp_path / "bulk.csv")
    with recording() as record:
        bulk = read_bulk(tmp_path / "bulk.csv")
    assert set(bulk.lengths) == {1500}
    assert (
        "'Chr', 'Length', 'description', 'entrez', 'biotype' as annotation" in record.decisions[0]
    )


def test_a_column_of_totals_is_no_sample_but_total_rna_is(frame):
    assert list(read_bulk(frame.assign(Total=frame.sum(axis=1))).samples) == NAMES
    assert list(read_bulk(frame.assign(Total=frame["01"])).samples) == [*NAMES, "Total"]


def test_start_and_end_are_samples_unless_beside_a_chromosome(frame):
    timed = frame.assign(start=100, end=200)
    assert list(read_bulk(timed).samples) == [*NAMES, "start", "end"]
    assert list(read_bulk(timed.assign(chr="X")).samples) == NAMES


def test_one_sample_in_any_form(tmp_path, frame, run):
    expected = run(frame[["01"]]).fractions
    frame["01"].to_csv(tmp_path / "01.csv", header=False)
    for source in (frame["01"], frame[["01"]].T, tmp_path / "01.csv"):
        pd.testing.assert_frame_equal(run(source).fractions, expected, atol=1e-9)


def test_a_frame_of_floats_is_neither_copied_nor_changed(frame):
    before = frame.copy()
    assert np.shares_memory(read_bulk(before).values, before.to_numpy())
    logs = np.log1p(frame)
    read_bulk(logs, undo_log="e")
    assert logs.equals(np.log1p(frame))


def test_two_samples_with_one_name(tmp_path, frame, run):
    twice = frame.set_axis([*NAMES[:-1], "A-1"], axis=1)
    twice.to_csv(tmp_path / "bulk.csv")
    for source in (twice, twice.T, tmp_path / "bulk.csv"):
        with pytest.raises(ct.InputError, match="two samples named 'A-1'"):
            run(source)


def test_empty_samples_get_a_status_and_the_others_finish(tmp_path, frame, run, clean):
    frame.assign(zero=0, blank=np.nan).to_csv(tmp_path / "bulk.csv")
    with pytest.warns(ct.CelltallyWarning, match="'zero', 'blank'"):
        result = run(tmp_path / "bulk.csv")
    assert list(result.samples["status"][-2:]) == ["empty", "empty"]
    assert result.fractions[-2:].isna().all(axis=None)
    assert_allclose(result.fractions[:-2], clean, atol=1e-9)


@pytest.mark.parametrize("word", ["", "NA", "#N/A"])
def test_a_missing_value_leaves_its_gene_out_of_that_sample(tmp_path, frame, run, word):
    holed = frame.copy()
    holed.iloc[::10, 0] = np.nan
    holed.to_csv(tmp_path / "bulk.csv", na_rep=word)
    result = run(tmp_path / "bulk.csv", method="nnls")
    assert list(result.samples["missing_genes"]) == [50, 0, 0, 0, 0, 0]
    assert_allclose(
        result.fractions[:1], run(holed.dropna(), method="nnls").fractions[:1], atol=1e-9
    )
    assert_allclose(result.fractions[1:], run(frame, method="nnls").fractions[1:], atol=1e-9)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("gene,a,b\nG1,100,200\nG2,300,4x0\n", "line 3, column 'b' of .* holds '4x0'"),
        ("gene,a,b\nG1,100,200\nG2,300,400\nG3,50", "line 4 of .* has 2 cells and the header 3"),
        ("gene,a,b\nG1,100,inf\n", "infinite values, such as inf for 'G1' in 'b'"),
        ("gene,a,\nG1,100,200\n", "sample number 2 of .* has no name"),
        ("G1,100,200\nG2,300,400\n", "no header row"),
        ("gene,a,b\n", "no columns of numbers"),
        ("<html>\n<p>Not found</p>\n", "no columns of numbers"),
        ("gene;a\nG1;1.234\nG2;12\n", "could mark decimals or thousands"),
    ],
)
def test_a_broken_table_is_refused_with_its_cause(tmp_path, content, message):
    (tmp_path / "bulk.csv").write_text(content)
    with pytest.raises(ct.InputError, match=message):
        read_bulk(tmp_path / "bulk.csv")


def test_what_is_no_table_is_refused(tmp_path):
    for source, message in [
        (tmp_path / "absent.tsv", "No such file"),
        (tmp_path, "holds no tables"),
        (np.ones((3, 3)), "names its genes"),
        ([], "an empty list"),
        (pd.DataFrame({"a": ["x"]}), "holds no numbers"),
    ]:
        with pytest.raises(ct.InputError, match=message):
            read_bulk(source)
