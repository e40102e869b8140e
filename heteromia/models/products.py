"""Matrix products for the compiled training loop.

On matrices as small as ours BLAS spends a third of its time copying them into its own layout, so
those are multiplied where they lie, a tile of registers at a time. Larger ones go to BLAS.

Numba's disk cache does not see that kernel.py depends on this file: touch that after an edit here.
"""

from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

from heteromia.arrays import Floats
from heteromia.compiling import compiled

_ROWS, _COLUMNS = 6, 16  # twelve of AVX2's sixteen registers
_CACHED_VALUES = 16_384


def _emit_tile(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    """out[i : i + 6, j : j + 16] = left[i : i + 6] @ right[:, j : j + 16], as vector code."""
    vector = ir.VectorType(ir.FloatType(), _COLUMNS)
    lanes = ir.Constant(ir.VectorType(ir.IntType(32), _COLUMNS), None)
    multiply_add = cgutils.get_or_insert_function(
        builder.module, ir.FunctionType(vector, [vector] * 3), f"llvm.fmuladd.v{_COLUMNS}f32"
    )
    kinds, (i, j) = signature.args[:3], arguments[3:]
    arrays = [context.make_array(kinds[n])(context, builder, arguments[n]) for n in range(3)]

    def at(matrix: int, row: Any, column: Any) -> Any:
        return cgutils.get_item_pointer(
            context, builder, kinds[matrix], arrays[matrix], [row, column]
        )

    def vector_at(matrix: int, row: Any) -> Any:
        return builder.bitcast(at(matrix, row, j), vector.as_pointer())

    rows = [builder.add(i, i.type(n)) for n in range(_ROWS)]
    sums = [cgutils.alloca_once_value(builder, vector(None)) for _ in rows]
    with cgutils.for_range(builder, builder.extract_value(arrays[1].shape, 0)) as loop:
        right = builder.load(vector_at(1, loop.index), align=4, typ=vector)
        for row, total in zip(rows, sums, strict=True):
            value = builder.load(at(0, row, loop.index))
            first = builder.insert_element(vector(None), value, i.type(0))
            left = builder.shuffle_vector(first, first, lanes)
            builder.store(builder.call(multiply_add, [left, right, builder.load(total)]), total)
    for row, total in zip(rows, sums, strict=True):
        builder.store(builder.load(total), vector_at(2, row), align=4)


def _type_tile(context: Any, left: Any, right: Any, out: Any, i: Any, j: Any) -> Any:
    if right.layout == out.layout == "C" and left.dtype == right.dtype == out.dtype == numba.f4:
        return numba.void(left, right, out, numba.intp, numba.intp), _emit_tile
    return None


_tile: Any = intrinsic(_type_tile)


@compiled
def multiply(left: Floats, right: Floats, out: Floats) -> None:
    """out = left @ right, in float32. Only `left` may be transposed."""
    rows, columns = out.shape
    if rows < _ROWS or columns < _COLUMNS or right.size > _CACHED_VALUES:
        np.dot(left, right, out)
        return
    # The last tiles overlap their neighbours, and write the same sums again.
    for i in range(0, rows, _ROWS):
        for j in range(0, columns, _COLUMNS):
            _tile(left, right, out, min(i, rows - _ROWS), min(j, columns - _COLUMNS))


@compiled
def multiply_transposed(left: Floats, right: Floats, scratch: Floats, out: Floats) -> None:
    """out = left @ right.T; `scratch` has the shape of right.T."""
    if right.size > _CACHED_VALUES:
        np.dot(left, right.T, out)
        return
    for i in range(right.shape[1]):
        for j in range(right.shape[0]):
            scratch[i, j] = right[j, i]
    multiply(left, scratch, out)
