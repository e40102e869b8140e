"""Sizes above which input is refused at once. docs/own-data.md lists them for users."""

FILE_BYTES = 2 * 1024**3
MODEL_BYTES = 1024**3
REFERENCES = 10_000
COLUMNS = 20_000
ENCODED_FEATURES = 5_000
VALUES = 500_000_000
CATEGORIES = 1_000
CLASSES = 100
SITES = 1_000
TARGETS = 50
CELLS = 100_000
SMALLEST_SITE = 20
SMALLEST_GROUP = 5
FEW_PEOPLE = 2
COMPARED_SITES = 100
MATRIX_SIDE = 50_000_000
REDRAWN_CELLS = 50_000_000
NESTING = 50
TEXT_CHARACTERS = 100_000
TEXT_TOKENS = 512
IMAGE_PIXELS = 50_000_000
IMAGE_BYTES = 256 * 1024**2
NOTE_CHARACTERS = 2_000
YAML_BYTES = 8 * 1024**2
YAML_ALIASED_VALUES = 250_000
TRAINING_BYTES = 8 * 1024**3


# A compact file may hold a harmless amount, and beyond that only so much for each of its bytes.
def archive_bytes(size: int) -> int:
    return min(FILE_BYTES, max(64 * 1024**2, 200 * size))


def parquet_bytes(size: int) -> int:
    return min(8 * VALUES, max(128 * 1024**2, 1_000 * size))


def spanned_cells(size: int) -> int:
    """Of a worksheet or of JSON records, where an empty cell takes no room in the file."""
    return min(VALUES, max(10_000_000, 10 * size))
