"""Tissue images, made small enough to keep with a result."""

import io
from typing import Any

import numpy as np

from celltally.data.spots import TissueImage

_LONGEST_SIDE = 1000  # pixels


def tissue_image(pixels: Any, scale: float) -> TissueImage:
    """From an open file, or rows by columns (by channels) of bytes or of values from 0 to 1."""
    from PIL import Image

    if hasattr(pixels, "read"):
        image: Image.Image = Image.open(pixels)
    else:
        values = np.asarray(pixels).squeeze()
        if values.dtype != np.uint8:
            values = np.rint(255 * np.clip(values / max(values.max(), 1), 0, 1)).astype(np.uint8)
        image = Image.fromarray(values)
    width, image = image.width, image.convert("RGB")
    image.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
    image.save(stream := io.BytesIO(), "png", compress_level=1)
    return TissueImage(stream.getvalue(), float(scale) * image.width / width)
