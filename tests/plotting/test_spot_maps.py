import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import to_rgb

import celltally as ct
from celltally.plotting import spots as maps


@pytest.fixture(scope="module")
def result(toy, toy_reference):
    sections = {"left": ct.toy_spots(toy, side=8), "right": ct.toy_spots(toy, side=12)}
    return ct.deconvolve_spots(sections, toy_reference)


@pytest.mark.parametrize(("most_dots", "least_right"), [(1000, 1), (10, 0.6)])
def test_each_spot_has_its_leading_types_colour(result, monkeypatch, most_dots, least_right):
    monkeypatch.setattr(maps, "_MOST_DOTS", most_dots)
    figure = ct.plotting.spot_types(result, section="right")
    (canvas := FigureCanvasAgg(figure)).draw()
    own = result.samples["section"] == "right"
    x, y = figure.axes[0].transData.transform(result.samples[own][["x", "y"]]).astype(int).T
    seen = np.asarray(canvas.buffer_rgba())[::-1][y, x, :3] / 255
    expected = [to_rgb(figure.colors[name]) for name in result.fractions[own].idxmax(axis=1)]
    assert np.isclose(seen, expected, atol=0.02).all(axis=1).mean() >= least_right


def test_the_tissue_lies_under_the_spots_with_y_downward(result):
    figure = ct.plotting.spot_fractions(result, cell_types="T cell")
    axes, own = figure.axes[0], result.samples["section"] == "left"
    assert axes.images[0].get_extent() == pytest.approx([0, 800, 800, 0]) and axes.yaxis_inverted()
    np.testing.assert_array_equal(figure.data["fraction"], result.fractions["T cell"][own])
    np.testing.assert_array_equal(figure.data[["x", "y"]], result.samples[own][["x", "y"]])


def test_what_cannot_be_mapped_is_refused(toy, toy_reference, result):
    with pytest.raises(ct.InputError, match="'left', 'right'"):
        ct.plotting.spot_types(result, section="middle")
    with pytest.raises(ct.InputError, match="celltally spots"):
        ct.plotting.spot_types(ct.deconvolve(toy.bulk, toy_reference, unit="tpm", method="nnls"))
