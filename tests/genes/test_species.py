import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import celltally as ct
from celltally.genes.catalog import bundled_numbers
from celltally.genes.matching import match_genes
from celltally.io.tables.lengths import transcript_lengths

SYMBOLS = {
    "human": ["TP53", "CD4", "UMOD", "AQP2", "TENT5A"],
    "mouse": ["Trp53", "Cd4", "Umod", "Aqp2", "Tent5a"],
    "rat": ["Tp53", "Cd4", "Umod", "Aqp2", "Fam46a"],
}
# The last three genes.
ENSEMBL = {
    "human": ["ENSG00000169344", "ENSG00000167580", "ENSG00000112773"],
    "mouse": ["ENSMUSG00000030963", "ENSMUSG00000023013", "ENSMUSG00000032265"],
    "rat": ["ENSRNOG00000015557", "ENSRNOG00000054378", "ENSRNOG00000010240"],
}


def genes(names):
    return pd.DataFrame(index=pd.Index(names, dtype=object))


@pytest.mark.parametrize("theirs", SYMBOLS)
@pytest.mark.parametrize("ours", SYMBOLS)
def test_orthologs_are_found_under_any_identifier(ours, theirs):
    for target in (SYMBOLS[theirs][:1:-1], ENSEMBL[theirs][::-1]):
        positions = match_genes(genes(ENSEMBL[ours]), genes(target), across_species=True)
        assert list(positions) == [2, 1, 0]


def test_orthologs_need_not_share_a_name_and_must_be_one_to_one():
    mouse, human = [*SYMBOLS["mouse"], "H2-K1", "H2-D1"], [*SYMBOLS["human"], "HLA-A"]
    positions = match_genes(genes(mouse), genes(human), across_species=True)
    assert list(positions) == [0, 1, 2, 3, 4, -1, -1]


def test_symbols_of_2026_find_the_former_ones():
    new, old = ["GBA1", "SKIC2", "H4C3", "ATP5F1B"], ["GBA", "SKIV2L", "HIST1H4C", "ATP5B"]
    assert list(match_genes(genes(new), genes(old))) == [0, 1, 2, 3]
    assert list(match_genes(genes(["Pclaf", "Cd4"]), genes(["Cd4", "2810417H13Rik"]))) == [1, 0]


def gene_spans(table):
    return bundled_numbers(table, ["span"])[:, 0]


def test_gc_content_is_that_of_ensembl_and_rodents_have_their_orthologs():
    # Insulin lies in a region that is rich in G and C, and dystrophin in one that is poor.
    human = bundled_numbers(genes(["INS", "DMD", "MAFA"]), ["gc"])[:, 0]
    assert human[0] > 600 and human[1] < 400
    assert_allclose(bundled_numbers(genes(["Dmd", "Mafa"]), ["gc"])[:, 0], human[1:])


def test_spans_are_those_of_ensembl():
    # DMD and CNTNAP2 cover over two million bases; HBB covers under four thousand.
    spans = gene_spans(genes(["DMD", "CNTNAP2", "HBB", "no such gene"]))
    assert (spans[:2] > 2e6).all()
    assert 1000 < spans[2] < 4000
    assert np.isnan(spans[3])
    rat = genes(ENSEMBL["rat"])
    assert (gene_spans(rat) >= transcript_lengths(rat)).all()


@pytest.mark.parametrize(
    "prefixes",
    [
        ("GRCh38_", "mm10___"),
        ("hg19-", "mm10-"),
        ("GRCh38-2020-A_", "mm10-2020-A___"),
        ("GRCh38_____", "GRCm39_"),
    ],
)
def test_names_lose_the_prefix_of_their_genome(prefixes):
    human, mouse = ([*SYMBOLS[species], "C3"] for species in ("human", "mouse"))
    both = genes([prefixes[0] + name for name in human] + [prefixes[1] + name for name in mouse])
    for names, first in ((human, 0), (mouse, 6)):
        assert list(match_genes(genes(names), both)) == list(range(first, first + 6))
        assert list(match_genes(both, genes(names))) == list(np.roll([*range(6), *[-1] * 6], first))
        assert_allclose(
            gene_spans(both)[first : first + 6], gene_spans(genes(names)), equal_nan=False
        )
    assert list(match_genes(genes(ENSEMBL["human"]), both)) == [2, 3, 4]
    assert list(match_genes(both, both)) == list(range(12))


@pytest.mark.parametrize("style", ["{}_s_at", "ILMN_{}", "A_23_P{}", "79{}"])
def test_probes_are_called_probes(toy, toy_reference, style):
    names = [style.format(number + 20000) for number in range(len(toy.bulk))]
    with pytest.raises(ct.InputError, match="probes of a microarray"):
        ct.deconvolve(toy.bulk.set_axis(names), toy_reference)
