"""Opening a user's images."""

import io
import warnings
from typing import Any

import numpy as np

from heteromia.errors import InputError
from heteromia.runtime import limits

_FORMATS = ("PNG", "JPEG", "TIFF", "BMP", "GIF", "WEBP", "PPM")
"""Pillow reads others too, and hands some to other programs."""


def opened(content: bytes) -> Any:
    """As RGB, upright, and on white where it is transparent."""
    from PIL import Image, ImageOps

    too_large = InputError(f"has more than the limit of {limits.IMAGE_PIXELS:,} pixels")
    try:
        with warnings.catch_warnings(action="ignore"):
            image: Any = Image.open(io.BytesIO(content), formats=_FORMATS)
            if image.width * image.height > limits.IMAGE_PIXELS:
                raise too_large
            image = ImageOps.exif_transpose(image)
            if image.mode.startswith(("I", "F")):  # more than 8 bits, which Pillow would cut off
                image = Image.fromarray(_in_8_bits(np.asarray(image, float)))
            white = Image.new("RGBA", image.size, "white")
            return Image.alpha_composite(white, image.convert("RGBA")).convert("RGB")
    except Image.DecompressionBombError:
        raise too_large from None
    except InputError:
        raise
    except (OSError, ValueError, SyntaxError, EOFError):
        raise InputError("is broken, or no PNG, JPEG, TIFF, BMP, GIF or WebP") from None


def _in_8_bits(values: Any) -> Any:
    """Scanners use only some of their 16 bits, so its own range is stretched."""
    values = np.nan_to_num(values)
    return np.round(255 * (values - values.min()) / (np.ptp(values) or 1)).astype(np.uint8)
