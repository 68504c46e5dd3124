import io
import itertools
from dataclasses import replace

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from PIL import Image
from scipy import stats

import celltally as ct
from celltally._utils.decisions import recording
from celltally.cli import main
from celltally.plotting.parts import canvas
from celltally.plotting.parts.colors import UNEXPLAINED
from celltally.plotting.parts.text import key_labels, labels
from celltally.results.estimates import tidy

pytestmark = pytest.mark.filterwarnings("error::UserWarning")  # as when a layout fails
LONG = "CD4-positive, alpha-beta memory T cell of the {} intestine, from the lamina propria"
AWKWARD = ["$a$ or $\\frac{", "_hidden", "Zellé <b>", LONG.format("large"), LONG.format("small")]


def cohort(n_samples, n_types):
    """A result of any size, with awkward names."""
    samples, types = (
        pd.Index([*AWKWARD, *(f"{kind} {number}" for number in range(count))][:count], name=kind)
        for kind, count in (("sample", n_samples), ("cell_type", n_types))
    )
    table = pd.DataFrame(
        np.random.default_rng(0).dirichlet([3] * n_types, n_samples), samples, types
    )
    bounds = tidy(fraction=table, lower=table / 2, upper=table * 1.2)
    return ct.Result(
        table, table, pd.DataFrame({"status": "ok", "misfit": 1.0}, samples), bounds, {}
    )


@pytest.fixture(scope="module")
def result(toy, toy_reference):
    return ct.deconvolve(toy.bulk, toy_reference, unit="tpm")


@pytest.fixture(scope="module")
def figures(toy, toy_reference, result):
    cells = {"cells": toy.cells, "cell_type": "cell_type", "sample": "donor"}
    validation = ct.validate(**cells, methods="nnls", n_mixtures=8)
    changes = ct.differential_expression(**cells, group="Epithelial", against="T cell")
    calls = {
        "by_group": (result, {"sheet": toy.sheet, "group": "group"}),
        "by_trait": (result, {"sheet": toy.sheet, "trait": "age", "cell_types": "T cell"}),
        "association": (ct.associate(result, toy.sheet, trait="age", cell_types="T cell"), {}),
        "against_truth": (result, {"truth": toy.truth, "cell_types": ["T cell", "B cell"]}),
        "confusion": (validation, {}),
        "fold_changes": (changes, {}),
    }
    calls |= dict.fromkeys(["composition", "intervals", "diagnostics"], (result, {}))
    spots = ct.deconvolve_spots(ct.toy_spots(toy, side=8), toy_reference)
    calls |= dict.fromkeys(["spot_fractions", "spot_types"], (spots, {}))
    cohort = ct.toy_study(n_cells=800, n_genes=500, n_samples=10)
    found = ct.expression(cohort.bulk, toy_reference, sheet=cohort.sheet, trait="group", unit="tpm")
    calls |= {"volcano": (found, {}), "gene_by_type": (found, {"gene": found.means["gene"][0]})}
    settings, drawn = dict(dict.items(matplotlib.rcParams)), {}
    for name in ct.plotting.FIGURES:
        source, options = calls.get(name, (toy_reference, {}))
        drawn[name] = ct.plotting.plot(name, source, **options)
    assert dict(dict.items(matplotlib.rcParams)) == settings
    return drawn


def test_every_figure_has_its_data_and_the_one_palette(figures, toy_reference):
    palette = ct.plotting.palette(toy_reference.cell_types) | {"unexplained": UNEXPLAINED}
    for name, figure in figures.items():
        assert len(figure.data) and isinstance(figure.data.index, pd.RangeIndex), name
        assert figure.colors.items() <= palette.items(), name
        assert figure.canvas.manager is None  # pyplot would keep it alive


def test_a_type_keeps_its_colour_when_others_are_dropped_or_merged(toy, toy_reference):
    revised = {"drop_types": "B cell", "merge_types": {"Stroma": ["Fibroblast", "Epithelial"]}}
    with recording(silent=True):
        result = ct.deconvolve(toy.bulk, toy_reference, unit="tpm", method="nnls", **revised)
    palette = ct.plotting.palette(toy.truth)
    colors = ct.plotting.composition(result, unexplained="hide").colors
    assert colors == {"Stroma": palette["Fibroblast"]} | {
        name: palette[name] for name in ("Macrophage", "T cell")
    }


@pytest.mark.parametrize(
    "eye",
    [  # Machado's matrices, which are not those that the palette was chosen by
        [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
        [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
    ],
)
def test_stacked_colours_stay_apart_for_colour_blind_readers(eye):
    rgb = matplotlib.colors.to_rgba_array(list(ct.plotting.palette(range(16)).values()))[:, :3]
    seen = np.clip(rgb**2.2 @ np.transpose(eye), 0, 1) ** (1 / 2.2)
    assert min(np.linalg.norm(a - b) for a, b in itertools.combinations(seen, 2)) > 0.09
    assert len(set(ct.plotting.palette(range(60)).values())) == 60


@pytest.mark.parametrize("n_samples", [1, 5000])
def test_the_bars_cover_the_area_of_their_fractions(n_samples):
    result = cohort(n_samples, 3)
    figure = ct.plotting.composition(result)
    figure.legends[0].set_visible(False)
    pixels = np.asarray(Image.open(io.BytesIO(figure.to_bytes("png", 300))).convert("RGB"))
    areas = np.array(
        [
            (pixels == list(bytes.fromhex(figure.colors[name][1:]))).all(axis=2).sum()
            for name in AWKWARD[:3]
        ]
    )
    np.testing.assert_allclose(areas / areas.sum(), result.fractions.mean(), atol=0.01)


@pytest.mark.parametrize(
    ("name", "n_samples", "n_types"),
    [
        ("composition", 64, 16),
        ("composition", 5000, 60),
        ("intervals", 1, 60),
        ("intervals", 30, 3),
        ("intervals", 40, 25),
    ],
)
def test_labels_neither_overlap_nor_leave_the_figure(name, n_samples, n_types):
    figure = ct.plotting.plot(name, cohort(n_samples, n_types))
    renderer = FigureCanvasAgg(figure).get_renderer()
    figure.draw_without_rendering()
    axes = figure.axes[0]
    named = axes.get_xticklabels() if n_samples == 64 else axes.get_yticklabels()
    keys = [text for legend in figure.legends for text in legend.get_texts()]
    boxes = [text.get_window_extent(renderer).padded(-1) for text in (*named, *keys)]
    assert len(boxes) >= n_types
    assert all(figure.bbox.contains(*corner) for box in boxes for corner in box.corners())
    assert not any(a.overlaps(b) for a, b in itertools.combinations(boxes, 2))


def test_awkward_names_stay_text():
    svg = ct.plotting.composition(cohort(5, 5)).to_bytes("svg", 72).decode()
    for shown in ("$a$ or $\\frac{", "_hidden", "Zellé &lt;b&gt;"):
        assert svg.count(f">{shown}</text>") == 2  # as a sample, and as a type
    assert labels(["T cell", "T cell ", "a\x01b"]) == ["T cell", "T cell (2)", "a b"]
    for width, lines in ((44, 1), (16, 2)):
        large, small = labels(AWKWARD[3:], width, lines)
        assert "larg" in large and "smal" in small and large.startswith("CD4-posi")
        assert max(map(len, large.splitlines())) <= width


def test_the_figures_show_the_numbers_of_the_analyses(figures, toy, toy_reference, result):
    slope = np.polyfit(toy.sheet["age"], 100 * result.fractions["T cell"], 1)[0]
    x, y = figures["by_trait"].axes[0].lines[0].get_data()
    assert np.diff(y) / np.diff(x) == pytest.approx(slope)
    dots = figures["against_truth"].axes[0].collections[0].get_offsets()
    np.testing.assert_allclose(dots, 100 * np.c_[toy.truth["T cell"], result.fractions["T cell"]])
    np.testing.assert_allclose(figures["confusion"].axes[0].images[0].get_array().sum(axis=1), 100)
    assert set(figures["type_tree"].data["cell_type"].dropna()) == set(toy_reference.cell_types)
    flipped = figures["fold_changes"].data["flipped"].sum()
    assert len(figures["fold_changes"].axes[0].collections[2].get_offsets()) == flipped > 0


def test_the_band_is_the_textbook_s_and_nothing_leaves_the_range_of_a_share():
    x = np.array([0.0, 1, 2, 3, 4, 9])
    share = np.array([0.6, 0.3, 0.2, 0.02, 0.01, 0.0])
    table = pd.DataFrame({"falling": share, "rising": 1 - share}, list("abcdef"))
    sheet = pd.DataFrame({"dose": x, "age": [9, 1, 8, 0, 7, 0]}, table.index)
    figure = ct.plotting.association(ct.associate(table, sheet, trait="dose"))
    fit = stats.linregress(x, 100 * share)
    at, drawn = figure.axes[0].collections[-1].get_paths()[0].vertices.T
    reach = stats.t.ppf(0.975, 4) * fit.stderr * np.sqrt(x.var() + (at - x.mean()) ** 2)
    band = np.clip(fit.intercept + fit.slope * at + np.outer([-1, 1], reach), 0, 100)
    assert np.isclose(drawn, band).any(axis=0).all() and np.isclose(drawn, band).any(axis=1).all()
    assert fit.intercept + 9 * fit.slope < 0 <= np.nanmin(figure.axes[0].lines[0].get_ydata())

    adjusted = ct.associate(table, sheet, trait="dose", covariates="age")
    assert adjusted.data["adjusted"].min() < 0
    figure = ct.plotting.association(adjusted)
    assert figure.data[["fitted", "lower", "upper"]].stack().between(0, 1).all()
    for axes in figure.axes:
        dots = np.concatenate([marks.get_offsets() for marks in axes.collections[:-1]])
        assert len(dots) == 6 and np.ptp([0, 100, *dots[:, 1], *axes.get_ylim()]) == 100


def test_a_refused_sample_is_marked_and_does_not_thin_the_bars():
    result = cohort(100, 3)
    result.fractions.iloc[7] = np.nan
    assert "1 more had no estimate" in ct.plotting.composition(result).axes[0].get_xlabel()
    few = replace(result, cell_fractions=result.fractions.head(8))
    assert [text.get_text() for text in ct.plotting.composition(few).axes[0].texts] == [
        "no estimate"
    ]


def with_unexplained(result, unexplained):
    total = result.rna_fractions.mul(1 - np.array(unexplained), axis=0)
    return replace(result, total_rna_fractions=total.assign(unexplained=unexplained))


@pytest.mark.parametrize(
    ("highest", "view", "shown"),
    [(0.09, "auto", False), (0.1, "auto", True), (0.09, "show", True), (0.9, "hide", False)],
)
def test_unexplained_rna_is_drawn_unless_it_is_small(highest, view, shown):
    result = with_unexplained(cohort(3, 3), [0.0, highest, 0.02])
    figure = ct.plotting.composition(result, unexplained=view)
    expected = result.total_rna_fractions if shown else result.fractions
    drawn = figure.data.pivot(index="sample", columns="cell_type", values="fraction")
    pd.testing.assert_frame_equal(drawn, expected, check_like=True, check_names=False)
    assert ("all RNA" in figure.axes[0].get_ylabel()) == shown
    assert ("among the reference's types" in figure.axes[0].get_ylabel()) == (view == "hide")
    if shown:
        assert np.ptp(matplotlib.colors.to_rgb(figure.colors["unexplained"])) < 0.1  # a grey


def test_a_type_named_unexplained_keeps_its_own_bar():
    table = cohort(2, 2).fractions.set_axis(["unexplained", "B"], axis=1)
    total = pd.concat([table / 2, pd.Series(0.5, table.index, name="unexplained")], axis=1)
    result = replace(cohort(2, 2), rna_fractions=table, total_rna_fractions=total)
    means = ct.plotting.composition(result).data.groupby("cell_type")["fraction"].mean()
    assert means.to_dict() == {"unexplained RNA": 0.5} | (table.mean() / 2).to_dict()
    with pytest.raises(ct.InputError, match="no shares of all RNA"):
        ct.plotting.composition(cohort(2, 2), unexplained="show")


@pytest.mark.parametrize("n_samples", [50, 51, 2000])
def test_each_drawn_interval_is_one_sample_s_and_stands_apart(n_samples):
    result = cohort(n_samples, 2)
    figure = ct.plotting.intervals(result, cell_types=AWKWARD[0])
    figure.draw_without_rendering()
    axes, share = figure.axes[0], 100 * result.fractions.iloc[:, 0].sort_values().to_numpy()
    ends = np.array(axes.collections[0].get_segments())
    ranks = ends[:, 0, 1].astype(int)
    assert (ranks[0], ranks[-1]) == (0, n_samples - 1) and len(ranks) > 25
    np.testing.assert_allclose(ends[:, :, 0], np.outer(share[ranks], [0.5, 1.2]))
    points = axes.transData.transform(ends[:, 0])[:, 1] * 72 / figure.dpi
    assert np.diff(points).min() > axes.collections[0].get_linewidth()[0]


def test_intervals_are_of_rna_where_cell_sizes_are_not_known():
    result = cohort(3, 2)
    result = replace(result, cell_fractions=None, intervals=None, rna_intervals=result.intervals)
    figure = ct.plotting.intervals(result)
    assert figure.get_supxlabel().startswith("Share of RNA")
    pd.testing.assert_frame_equal(figure.data.iloc[:, :5], result.rna_intervals)


def test_the_heatmap_prefers_specific_genes_to_abundant_and_to_faint_ones():
    levels = {"abundant": [300, 100], "faint": [0.01, 0], "specific": [20, 0.5]}
    levels |= {"modest": [1, 3], "of the other": [0.2, 9]}
    mean = pd.DataFrame(levels, ["large", "small"]).T
    figure = ct.plotting.signature_heatmap(ct.Signature(mean, mean), genes_per_type=1)
    assert list(figure.data["gene"].unique()) == ["specific", "of the other"]


def test_the_heatmap_of_islets_shows_hormones_and_no_ribosomal_gene(public_reference):
    genes = ct.plotting.signature_heatmap(public_reference("baron234")).data["gene"]
    assert {"INS", "GCG", "SST", "PPY"} <= set(genes)
    assert not genes.str.fullmatch(r"RP[LS]\d+\w?").any()


def test_a_legend_wraps_between_words_and_stays_inside_its_figure():
    names = ["effector memory CD8-positive, alpha-beta T cell", "a_long_name_joined_by_underscores"]
    assert key_labels(names) == [
        "effector memory CD8-positive,\nalpha-beta T cell",
        "a_long_name_joined_\nby_underscores",
    ]
    for place in ("outside upper center", "outside right upper"):
        figure = canvas.new_plot(5, 2)
        figure.add_subplot()
        shown = key_labels(f"{names[0]} {number}" for number in range(9))
        canvas.add_key(figure, dict.fromkeys(shown, "red"), place)
        figure.draw_without_rendering()
        corners = figure.legends[0].get_window_extent().corners()
        assert all(figure.bbox.contains(*corner) for corner in corners)


def test_the_headings_of_narrow_groups_stay_whole_and_apart():
    result, groups = cohort(4, 2), ["Immunotherapy", "Chemotherapy", "Radiotherapy", "Untreated"]
    sheet = pd.DataFrame({"arm": groups}, result.samples.index)
    figure = ct.plotting.composition(result, sheet=sheet, group="arm")
    figure.draw_without_rendering()
    assert {text.get_text() for text in figure.axes[0].texts} == set(groups)
    boxes = [text.get_window_extent() for text in figure.axes[0].texts]
    assert not any(a.overlaps(b) for a, b in itertools.combinations(boxes, 2))


def test_the_name_of_a_group_wraps_before_it_turns():
    result = cohort(8, 2)
    sheet = pd.DataFrame({"group": ["control", "type 2 diabetes"] * 4}, result.fractions.index)
    ticks = ct.plotting.by_group(result, sheet=sheet, group="group").axes[0].get_xticklabels()
    shown = [(tick.get_text(), tick.get_rotation()) for tick in ticks]
    assert shown == [("control", 0), ("type 2\ndiabetes", 0)]


def test_a_histogram_of_zeros_can_be_seen():
    result = cohort(50, 3)
    result = replace(result, samples=result.samples.assign(unexplained=0.0))
    axes = ct.plotting.diagnostics(result).axes[1]
    bar = max(axes.patches, key=lambda bar: bar.get_height())
    assert bar.get_height() == 50
    assert bar.get_width() > np.ptp(axes.get_xlim()) / 100


def test_a_notebook_gets_a_picture(figures):
    picture, _ = figures["diagnostics"]._repr_png_()
    assert Image.open(io.BytesIO(picture)).width > 500


def test_the_shell_writes_the_figure_and_its_data(result, toy, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    result.save("result")
    toy.sheet.to_csv("sheet.csv")
    command = "plot composition result --sheet sheet.csv --group group --unexplained hide"
    assert main(f"{command} --out a.pdf --data a.tsv --colors Fibroblast=black".split()) == 0
    assert b"/CIDFontType2" in (tmp_path / "a.pdf").read_bytes()  # TrueType, not Type 3
    data = pd.read_csv("a.tsv", sep="\t")
    assert data["group"].tolist() == ["control"] * 15 + ["disease"] * 15
    wide = data.pivot(index="sample", columns="cell_type", values="fraction")
    pd.testing.assert_frame_equal(wide, result.fractions)

    for wrong, cause in {
        f"{command} --out a.docx": "end it in .png",
        f"{command} --out a.png --data sheet.csv": "would replace the input",
        f"{command} --out a.png --cell-types Neuron": "--cell-types names 'Neuron'",
        "plot by_group result --sheet sheet.csv --group sex --out a.png": "--group names 'sex'",
        "plot by_trait result --out a.png": "needs --sheet",
        "plot intervals result --trait age --out a.png": "has no option --trait",
        "plot against_truth result --out a.png": "give them as --truth",
        "plot confusion result --out a.png": "not the output of celltally validate",
    }.items():
        assert main(wrong.split()) == 1
        assert cause in capsys.readouterr().err
    assert not (tmp_path / "a.png").exists()
