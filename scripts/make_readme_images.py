"""Draw the manual's pictures from the demo's simulated study, into docs/images."""

import io
from pathlib import Path

from PIL import Image

import celltally as ct

FOLDER = Path(__file__).parents[1] / "docs" / "images"


def main() -> None:
    study = ct.toy_study()
    reference = ct.Reference.from_cells(study.cells, cell_type="cell_type", sample="donor")
    result = ct.deconvolve(study.bulk, reference, unit="tpm")
    lacking = ct.deconvolve(study.bulk, reference, unit="tpm", drop_types=["Epithelial"])
    figures = {
        "unexplained": ct.plotting.composition(lacking),
        "composition": ct.plotting.composition(result, sheet=study.sheet, group="group"),
        "against_truth": ct.plotting.against_truth(result, truth=study.truth),
        "spot_fractions": ct.plotting.spot_fractions(
            ct.deconvolve_spots(ct.toy_spots(), reference)
        ),
    }
    for name, figure in figures.items():
        picture = Image.open(io.BytesIO(figure.to_bytes("png", 150))).convert("RGB")
        small = picture.quantize(256, Image.Quantize.MAXCOVERAGE)
        small.save(FOLDER / f"{name}.png", optimize=True)


if __name__ == "__main__":
    main()
