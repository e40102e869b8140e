"""Small files that stand for huge work. Each function writes one, and returns its command."""

from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
from pyarrow import parquet
from scipy import sparse

CAPPED = ["sh", "-c", 'ulimit -v 2097152 && exec "$@"', "sh"]


def parquet_of_one_number():
    rows = pa.chunked_array([pa.repeat(pa.scalar(0, pa.int8()), 10_000_000)] * 40)
    parquet.write_table(pa.table({"a": rows}), "t.parquet", compression="zstd")
    return "inspect", "t.parquet"


def parquet_of_one_text():
    texts = pa.DictionaryArray.from_arrays(np.zeros(100_000, np.int32), ["x" * 32_000])
    parquet.write_table(pa.table({"a": texts}), "t.parquet", compression="zstd", store_schema=False)
    return "inspect", "t.parquet"


def far_cell():
    sheet = openpyxl.Workbook().active
    sheet["A1"], sheet["B1"], sheet["A2"], sheet["XFD1048576"] = "a", "b", 1, "stray"
    sheet.parent.save("t.xlsx")
    return "inspect", "t.xlsx"


def aliases():
    levels = [f"- &a{n + 1} [{', '.join([f'*a{n}'] * 9)}]" for n in range(12)]
    Path("s.yaml").write_text("\n".join(["variations:", "- &a0 [x]", *levels]))
    return "run", "s.yaml"


def network():
    Path("s.yaml").write_text(f"models: [{{hidden: {[8192] * 12}}}]")
    return "run", "s.yaml"


def too_many_features():
    table = pd.DataFrame(np.random.default_rng(0).integers(0, 99, (200, 6_000))).add_prefix("g")
    table.assign(y=[0, 1] * 100).to_csv("t.csv", index=False)
    return "run", "--data", "t.csv", "--label", "y"


def matrix():
    sparse.save_npz("m.npz", sparse.coo_array(([1.0], ([0], [0])), shape=(10**10, 10**10)))
    return "fdi", "m.npz", "--keep", "1"


_MAKERS = (
    *(parquet_of_one_number, parquet_of_one_text, far_cell),
    *(aliases, network, too_many_features, matrix),
)
OVERSIZED = {make.__name__: make for make in _MAKERS}
