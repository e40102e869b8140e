"""The encoders that need no download."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from heteromia.arrays import Floats
from heteromia.encoders.protocol import Encoder

_BUCKETS = 256
_BRIGHTNESS_SIDE, _COLOUR_SIDE = 12, 3
# A word, or one character of a script that writes no spaces.
_WORD = r"[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]|[^\W\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]+"


def _hashed_words(texts: Sequence[str]) -> Floats:
    from sklearn.feature_extraction.text import HashingVectorizer

    words = HashingVectorizer(n_features=_BUCKETS, token_pattern=_WORD, strip_accents="unicode")
    return np.asarray(words.transform(texts).toarray())


def _thumbnails(images: Sequence[Any]) -> Floats:
    from PIL import Image

    def numbers(image: Any) -> Floats:
        sides = _BRIGHTNESS_SIDE, _COLOUR_SIDE, _COLOUR_SIDE
        bands = zip(image.convert("YCbCr").split(), sides, strict=True)
        small = (band.resize((side, side), Image.Resampling.BILINEAR) for band, side in bands)
        return np.concatenate([np.ravel(each) for each in small]) / 255

    return np.array([*map(numbers, images)])


DEFAULTS = {
    "text": Encoder("hashed words", None, _hashed_words),
    "image": Encoder("thumbnails", None, _thumbnails),
}
