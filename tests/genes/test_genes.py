import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import celltally as ct
from celltally._utils.decisions import recording
from celltally.genes.matching import match_genes
from celltally.io.tables.lengths import transcript_lengths
from celltally.io.tables.side_tables import read_orthologs

HUMAN = pd.DataFrame(
    [
        ("CD4", "ENSG00000010610", "920"),
        ("ACTB", "ENSG00000075624", "60"),
        ("HLA-A", "ENSG00000206503", "3105"),
        ("MS4A1", "ENSG00000156738", "931"),
        ("TP53", "ENSG00000141510", "7157"),
    ],
    columns=["symbol", "ensembl", "entrez"],
)
MOUSE = pd.DataFrame(
    [
        ("Cd4", "ENSMUSG00000023274", "12504"),
        ("Actb", "ENSMUSG00000029580", "11461"),
        ("H2-K1", "ENSMUSG00000061232", "14972"),
        ("Ms4a1", "ENSMUSG00000024673", "12482"),
        ("Trp53", "ENSMUSG00000059552", "22059"),
    ],
    columns=HUMAN.columns,
)
STYLES = [
    *("{symbol}", "{ensembl}", "{ensembl}.12", "{entrez}", "{symbol}|{entrez}"),
    *("{ensembl}.3|{symbol}", "{symbol}_{ensembl}", "{symbol} ({entrez})", "X{entrez}"),
]


def genes(*names, **columns):
    return pd.DataFrame(columns, pd.Index(names, dtype=object))


def styled(table, style):
    return genes(*(style.format(**row) for row in table.to_dict("records")))


@pytest.mark.parametrize("species", [HUMAN, MOUSE], ids=["human", "mouse"])
@pytest.mark.parametrize("style", STYLES)
def test_every_style_of_identifier_finds_the_others(species, style):
    for other in STYLES[:5]:
        assert list(match_genes(styled(species, style), styled(species[::-1], other))) == [
            4,
            3,
            2,
            1,
            0,
        ]
    lengths = transcript_lengths(styled(species, style))
    assert_allclose(lengths, transcript_lengths(styled(species, "{symbol}")), equal_nan=False)


def test_the_files_own_columns_come_before_the_bundled_table():
    query = genes("ENSG00000010610", "id2", "id3", name=["ACTB", "b", None], chromosome=["1"] * 3)
    assert list(match_genes(query, genes("CD4", "b", "ACTB", "1"))) == [2, 1, -1]
    assert list(match_genes(genes("b", "c"), genes("i", "j", "k", name=["c", "b", "c"]))) == [1, -1]


@pytest.mark.parametrize(
    ("query", "target", "expected"),
    [
        (["HLA.A", "a_b", "X7SK", " c "], ["HLA-A", "a-b", "7SK", "c"], [0, 1, 2, 3]),
        (["cd4", "Actb", "hla-a"], ["CD4", "ACTB", "HLA-A"], [0, 1, 2]),
        (["a-1", "a.1"], ["a-1", "z"], [0, -1]),
        (["a_1", "a.1"], ["a-1"], [-1, -1]),
        (["a.1"], ["a-1", "a_1"], [-1]),
        (["ab", "AB", "Cd", "cD"], ["AB", "CD"], [-1, 0, -1, -1]),
        (["a.1", "a.1"], ["a-1"], [0, 0]),
        (["FYB", "C10orf54", "CD4"], ["CD4", "VSIR", "FYB1"], [2, 1, 0]),
        (["1", "2", "3", "9"], ["A1BG", "A2M", "NAT1"], [-1] * 4),
    ],
)
def test_exact_names_first_then_only_unambiguous_ones(query, target, expected):
    assert list(match_genes(genes(*query), genes(*target))) == expected


def test_verbatim_takes_only_identical_names():
    assert list(match_genes(genes("cd4", "ACTB"), genes("CD4", "ACTB"), verbatim=True)) == [-1, 1]


def test_dates_turn_back_into_genes_unless_two_genes_share_one():
    query = genes("2-Sep", "Sep-07", "2021-03-05", "01-Dec", "1-Mar", "CD4")
    target = genes("SEPTIN2", "SEPT7", "MARCHF5", "DEC1", "MARCH1", "MARC1", "CD4")
    assert list(match_genes(query, target)) == [0, 1, 2, 3, -1, 6]


@given(st.permutations(range(9)), st.permutations(range(6)))
def test_row_order_does_not_matter(ours, theirs):
    query = genes("CD4", "cd4", "HLA.A", "HLA_A", "7157", "FYB", "FYB", "ENSG00000075624.2", "x")
    target = genes("CD4", "HLA-A", "TP53", "FYB1", "ACTB", "MS4A1")
    positions = match_genes(query.iloc[ours], target.iloc[theirs])
    assert list(np.append(theirs, -1)[positions]) == [
        [0, -1, -1, -1, 2, 3, 3, 4, -1][n] for n in ours
    ]


def test_mouse_does_not_pass_for_human(public_reference):
    mouse, human = (public_reference(name).moments.genes for name in ("zilionis", "pbmc3k"))
    positions = match_genes(mouse, human)
    assert (positions >= 0).sum() < 100
    assert list(match_genes(genes("Cd4", "Actb"), genes("CD4", "ACTB"))) == [-1, -1]
    for table, recase in ((mouse, str.upper), (human, str.lower), (human, str.capitalize)):
        assert (match_genes(table.rename(recase), table) == np.arange(len(table))).mean() > 0.99


@pytest.mark.parametrize("header", [True, False])
@pytest.mark.parametrize("order", [["mouse", "human"], ["human", "mouse"]])
def test_orthologs_pair_one_to_one(tmp_path, header, order):
    pairs = pd.DataFrame(
        {"mouse": [*MOUSE["symbol"], "H2-D1"], "human": [*HUMAN["symbol"], "HLA-A"]}
    )
    pairs[order].to_csv(path := tmp_path / "orthologs.csv", index=False, header=header)
    for style in ("{symbol}", "{ensembl}"):
        positions = match_genes(
            styled(MOUSE, style), styled(HUMAN[::-1], style), orthologs=read_orthologs(path)
        )
        assert list(positions) == [4, 3, -1, 1, 0]


def test_another_species_gives_the_same_fractions_through_orthologs(toy, toy_reference):
    orthologs = {f"yeast{n}": gene for n, gene in enumerate(toy.bulk.index)}
    foreign = toy.bulk.set_axis(list(orthologs))
    result = ct.deconvolve(foreign, toy_reference, unit="tpm", orthologs=orthologs)
    assert_allclose(result.fractions, ct.deconvolve(toy.bulk, toy_reference, unit="tpm").fractions)
    with pytest.raises(ct.InputError, match=r"no lengths are known.*give `unit`"):
        ct.deconvolve(foreign, toy_reference, orthologs=orthologs)
    with pytest.raises(ct.InputError, match="`orthologs` pairs none"):
        ct.deconvolve(foreign, toy_reference, unit="tpm", orthologs={"a": "b"})


def test_little_overlap_is_refused_with_counts_and_examples(toy, toy_reference):
    names = [*toy.bulk.index[:30], *(f"probe{n}" for n in range(470))]
    message = (
        "share only 30 genes: the bulk has 500, such as 'probe0'.*reference 500, such as 'GENE0031'"
    )
    with pytest.raises(ct.InputError, match=message):
        ct.deconvolve(toy.bulk.set_axis(names), toy_reference, unit="tpm")
    assert (
        ct.deconvolve(toy.bulk[:50], toy_reference, unit="tpm", method="nnls")
        .fractions.notna()
        .all(axis=None)
    )


def test_a_type_without_shared_genes_is_named(toy):
    cells = toy.cells.copy()
    counts = cells.X.toarray()
    counts[cells.obs["cell_type"] == "B cell", :250] = 0
    cells.X = counts
    reference = ct.Reference.from_cells(cells, cell_type="cell_type", sample="donor")
    with pytest.raises(ct.InputError, match="'B cell'"):
        ct.deconvolve(toy.bulk[:250], reference, unit="tpm")


def test_the_bundled_table_agrees_with_gencode(shared):
    path = shared / "data/formats/gct/downsampled.bam.gene_reads.gct"
    table = pd.read_csv(path, sep="\t", skiprows=2).drop_duplicates("Description", keep=False)
    with recording() as record:
        positions = match_genes(genes(*table["Name"]), genes(*table["Description"]))
    is_right = positions == np.arange(len(table))
    assert is_right.mean() > 0.9
    assert is_right[positions >= 0].mean() > 0.99
    assert "through the bundled human table" in record.decisions[0]


def test_the_bundled_lengths_turn_real_counts_into_their_tpm(shared):
    folder = shared / "data/bulk/finotello"
    counts, tpm = (
        pd.read_csv(folder / f"{n}.tsv.gz", sep="\t", index_col=0) for n in ("counts", "tpm")
    )
    deep = counts["pbmc_1"][counts["pbmc_1"] > 100]
    error = np.log(deep / transcript_lengths(genes(*deep.index)) / tpm["pbmc_1"][deep.index])
    assert error.notna().mean() > 0.99
    assert error.std() < 0.3
