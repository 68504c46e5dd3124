"""Finding the raw counts, and telling them from values that have lost the cells' sizes."""

import anndata
import numpy as np
import pytest
from cell_fixtures import (
    LABELS,
    assert_moments_of,
    dense,
    per_length,
    per_ten_thousand,
    small_cells,
)
from scipy import sparse

import celltally as ct
from celltally._utils.decisions import recording
from celltally.data.matrices import memory_matrix
from celltally.io.cells.values import judge_values
from celltally.reference.counting.assembly import summarize


@pytest.fixture
def cells():
    return small_cells()


@pytest.fixture
def processed(cells):
    """As Scanpy leaves it, with log values in X."""
    return anndata.AnnData(np.log1p(per_ten_thousand(cells.X)), cells.obs, cells.var)


def summarize_both_ways(adata, tmp_path, **options):
    adata.write_h5ad(tmp_path / "c.h5ad")
    for source in (adata, tmp_path / "c.h5ad", anndata.read_h5ad(tmp_path / "c.h5ad", backed="r")):
        with recording() as record:
            moments = summarize(source, **LABELS, **options)
        yield moments, " ".join(record.decisions)


@pytest.mark.parametrize("layer", ["counts", "whatever"])
def test_counts_in_a_layer(cells, processed, tmp_path, layer):
    processed.layers.update({layer: cells.X, "cp10k": per_ten_thousand(cells.X)})
    for moments, said in summarize_both_ways(processed, tmp_path):
        assert_moments_of(moments, cells)
        assert f"counts in layer '{layer}'" in said


def test_counts_in_raw_keep_their_own_genes(cells, processed, tmp_path):
    processed.raw, processed.layers["counts"] = cells, cells.X
    for moments, said in summarize_both_ways(processed[:, 10:30].copy(), tmp_path):
        assert_moments_of(moments, cells)
        assert "counts in raw" in said


def test_counts_in_x_beside_a_normalized_raw(cells, processed, tmp_path):
    cells.raw, cells.layers["spliced"] = processed, cells.X.floor() * 2
    for moments, said in summarize_both_ways(cells, tmp_path):
        assert_moments_of(moments, cells)
        assert "counts in X" in said


def test_plain_counts_need_no_word(cells):
    with recording() as record:
        summarize(cells, **LABELS)
    assert record.decisions == []


def made_from_counts(cells):
    counts = dense(cells.X)
    depth = np.array([1, 0.83, 1.27])[cells.obs[LABELS["sample"]].astype("category").cat.codes]
    return {
        "clts": counts * depth[:, None],
        "affine": counts * depth[:, None] + 0.012,
        "imputed": 0.7 * counts + 0.3 * counts.mean(axis=0) + 0.01,
    }


@pytest.mark.parametrize("layer", ["clts", "affine", "imputed"])
def test_recovered_counts_come_before_a_layer_made_from_them(cells, processed, tmp_path, layer):
    processed.layers[layer] = made_from_counts(cells)[layer]
    for moments, said in summarize_both_ways(processed, tmp_path):
        assert_moments_of(moments, cells)
        assert "recovered the counts from the log values in X" in said


@pytest.mark.parametrize("made", ["affine", "imputed"])
def test_values_without_zeros_are_the_last_choice(cells, processed, made):
    values = made_from_counts(cells)[made]
    source = anndata.AnnData(values, cells.obs, cells.var, raw=processed)
    assert_moments_of(summarize(source, **LABELS), cells)
    source = anndata.AnnData(values, cells.obs, cells.var, layers={"original": cells.X})
    assert_moments_of(summarize(source, **LABELS), cells)
    source = anndata.AnnData(values - values.mean(0), cells.obs, cells.var, layers={made: values})
    with pytest.raises(ct.InputError, match=f"values without zeros in layer '{made}'"):
        summarize(source, **LABELS)


def test_a_part_of_the_counts_is_not_taken_for_them(cells, processed):
    processed.layers["unspliced"] = (cells.X / 3).floor()
    with pytest.raises(ct.InputError, match=r"in X and counts in layer 'unspliced'.*`layer`"):
        summarize(processed, **LABELS)
    processed.layers["whole"] = cells.X.tocsc()
    assert_moments_of(summarize(processed, **LABELS), cells)


def test_two_layers_of_counts_must_be_chosen_between(cells, processed):
    processed.X = np.log1p(per_length(cells.X))
    processed.layers.update({"spliced": cells.X, "unspliced": cells.X * 2})
    with pytest.raises(ct.InputError, match=r"'spliced' and counts in layer 'unspliced'.*`layer`"):
        summarize(processed, **LABELS)
    assert_moments_of(summarize(processed, **LABELS, layer="spliced"), cells)
    with pytest.raises(ct.InputError, match=r"no layer 'count'.*'spliced', 'unspliced', 'X'"):
        summarize(processed, **LABELS, layer="count")
    with pytest.raises(ct.InputError, match=r"log values in X.*sizes are lost"):
        summarize(processed, **LABELS, layer="X")


def transformations():
    """What analyses make of counts, and what each is."""
    random = np.random.default_rng(1)

    def ambient(u):
        return np.maximum(u - 0.03 * u.sum(1, keepdims=True) * u.sum(0) / u.sum(), 0)

    def by_length(u):
        return u / random.uniform(0.5, 8, u.shape[1])

    def most(values):
        return values[:, random.random(values.shape[1]) < 0.3]

    def ambiguous(u):
        return u * np.where(random.random(u.shape) < 0.2, random.random(u.shape), 1)

    cp10k = per_ten_thousand
    return {
        "whole": (lambda u: u, "counts"),
        "SoupX": (ambient, "fractional counts"),
        "SoupX, small counts": (lambda u: ambient(np.minimum(u, 9)), "fractional counts"),
        "alevin": (ambiguous, "fractional counts"),
        "CLTS": (lambda u: u * np.resize([1, 0.83, 1.27], (len(u), 1)), "fractional counts"),
        "affine CLTS": (lambda u: u * 0.83 + 0.012, "fractional counts"),
        "CP10K": (cp10k, "normalized values"),
        "CP10K of some genes": (lambda u: most(cp10k(u)), "normalized values"),
        "CP10K, rounded": (lambda u: most(cp10k(u)).round(3), "normalized values"),
        "TPM": (lambda u: 100 * cp10k(by_length(u)), "normalized values"),
        "TPM of some genes": (lambda u: most(100 * cp10k(by_length(u))), "normalized values"),
        "FPKM": (lambda u: by_length(100 * cp10k(u)), "normalized values"),
        "log CP10K": (lambda u: np.log1p(cp10k(u)), "log values"),
        "log CP10K, rounded": (lambda u: most(np.log1p(cp10k(u))).round(2), "log values"),
        "log CP10K, one digit": (lambda u: np.log1p(cp10k(u)).round(1), "log values"),
        "log counts": (np.log1p, "log values"),
        "log2 counts": (lambda u: np.log2(u + 1), "log values"),
        "log10 counts": (lambda u: np.log10(u + 1), "log values"),
        "log2 TPM": (lambda u: np.log2(100 * cp10k(by_length(u)) + 1), "log values"),
        "log SoupX": (lambda u: np.log1p(cp10k(ambient(u))), "log values"),
        "square roots": (np.sqrt, "square roots"),
        "z-scores": (lambda u: (u - u.mean(0)) / (u.std(0) + 1), "scaled values"),
    }


@pytest.mark.parametrize("name", ["kang", "lines5"])
def test_real_counts_and_what_is_made_of_them(shared, name):
    stored = anndata.read_h5ad(shared / "data/cells" / f"{name}.h5ad", backed="r")
    counts = dense(stored.X[:24])
    counts = counts[:, counts.any(axis=0)]
    found, expected = {}, {}
    for made, (transform, expected[made]) in transformations().items():
        found[made] = judge_values(name, memory_matrix(name, transform(counts).astype(np.float32)))
    assert found == expected


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_matrix, sparse.csc_matrix])
def test_normalized_values_work_only_with_cell_sizes(cells, layout):
    source = anndata.AnnData(layout(per_length(cells.X)), cells.obs, cells.var)
    with pytest.raises(ct.InputError, match="sizes are lost; give the raw counts, or `cell_sizes`"):
        ct.Reference.from_cells(source, **LABELS)
    sizes = {"B": 1, "NK/T": 2, "CD4+ T (naive)": 3}
    found = ct.Reference.from_cells(source, **LABELS, cell_sizes=sizes).summary()["size"]
    assert (found / found["B"]).to_dict() == pytest.approx(sizes)


def test_rounding_does_not_hide_normalized_values(cells):
    cells.X = np.rint(100 * per_ten_thousand(cells.X)).astype(int)
    assert summarize(cells, **LABELS).kind == "normalized"


def test_fractional_counts_are_summed_as_they_are(cells):
    cells.X.data *= np.random.default_rng(0).uniform(0.85, 1, cells.X.nnz).astype(np.float32)
    moments = summarize(cells, **LABELS)
    assert moments.kind == "counts"
    assert_moments_of(moments, cells)


def test_a_few_cells_of_log_values_among_counts_are_found(cells, processed):
    cells.X = np.vstack([dense(cells.X)[:-5], processed.X[-5:]])
    with pytest.raises(ct.InputError, match="mixes counts with log values, in 5 cells of 'd3'"):
        summarize(cells, **LABELS)


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_matrix, sparse.csc_matrix])
def test_antibodies_in_an_anndata_are_left_out(cells, layout):
    source = anndata.AnnData(layout(dense(cells.X)), cells.obs, cells.var.copy())
    source.var["feature_types"] = np.where(np.arange(60) % 7, "Gene Expression", "Antibody Capture")
    assert_moments_of(summarize(source, **LABELS), cells[:, np.arange(60) % 7 > 0])


def test_other_gene_identifiers_are_kept(cells, tmp_path):
    ids = [f"ENSG{gene:011d}" for gene in range(59)]
    cells.var = cells.var.assign(gene_ids=[*ids, None], biotype="coding", dispersion=0.5)
    cells.var["gene_ids"] = cells.var["gene_ids"].astype("category")
    for moments, _ in summarize_both_ways(cells, tmp_path):
        assert list(moments.genes.columns) == ["gene_ids"]
        assert list(moments.genes["gene_ids"].dropna()) == ids
