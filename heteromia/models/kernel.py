"""The compiled training loop. Numba builds it on first use and keeps it on disk.

Networks of a stack take turns in one workspace, so the working set is one network's and stays in
cache. Nothing is allocated inside a step. On small matrices BLAS spends a third of its time
copying, so those are multiplied where they lie, a tile of registers at a time.

It is all in one file because Numba renews its cache only when a function's own file changes.
"""

from functools import partial
from typing import Any, NamedTuple

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic

from heteromia.arrays import Floats, Ints
from heteromia.runtime.compiling import compiled

_ZERO, _ONE = np.float32(0), np.float32(1)
_NEGLIGIBLE = np.float32(1e-18)  # flushed to zero, since denormal numbers are many times slower
# Twelve registers of sums keep both multipliers busy. The sums' order is the same at either width.
_ROWS, _COLUMNS = 6, 32 if "+avx512f" in get_host_cpu_features() else 16
_CACHED_VALUES = 16_384
_inner = partial(compiled, inner=True)


class Step(NamedTuple):
    """The constants of an Adam step."""

    learning_rate: float = 1e-3
    weight_decay: float = 0.0
    """L2 penalty on weights, added to the mean gradient."""
    batch_penalty: float = 0.0
    """L2 penalty on weights, added to the summed gradient: scikit-learn's `alpha`."""
    proximal_mu: float = 0.0
    beta_1: float = 0.9
    beta_2: float = 0.999
    epsilon: float = 1e-8


class Workspace(NamedTuple):
    sizes: Ints
    starts: Ints
    """Where each layer begins in the parameter vector."""
    activations: Floats
    """One row a layer, each holding a (batch, width) matrix."""
    deltas: Floats
    state: Floats
    """Rows: gradient, first moment, second moment, the parameters at the start."""


def _emit_tile(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    """The tile of `left @ right` whose corner is (i, j), as vector code."""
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


@_inner
def _matrix(buffer: Floats, rows: int, columns: int) -> Floats:
    return buffer[: rows * columns].reshape((rows, columns))


@_inner
def _forward(parameters: Floats, features: Floats, batch: Ints, space: Workspace) -> None:
    count, sizes = len(batch), space.sizes
    below = _matrix(space.activations[0], count, sizes[0])
    for i in range(count):
        row = batch[i]
        for j in range(sizes[0]):
            below[i, j] = features[row, j]
    for layer in range(len(sizes) - 1):
        fan_in, fan_out = sizes[layer], sizes[layer + 1]
        own = parameters[space.starts[layer] :]
        bias = own[fan_in * fan_out :]
        above = _matrix(space.activations[layer + 1], count, fan_out)
        multiply(below, _matrix(own, fan_in, fan_out), above)
        floor = _ZERO if layer < len(sizes) - 2 else np.float32(-3e38)
        for i in range(count):
            for j in range(fan_out):
                value = above[i, j] + bias[j]
                above[i, j] = floor if value < floor else value
        below = above


@_inner
def _output_deltas(labels: Ints, batch: Ints, space: Workspace) -> None:
    count, last, width = len(batch), len(space.sizes) - 1, space.sizes[-1]
    logits = _matrix(space.activations[last], count, width)
    deltas = _matrix(space.deltas[last], count, width)
    for i in range(count):
        label = labels[batch[i]]
        if width == 1:
            sign = np.float32(1 - 2 * label)
            deltas[i, 0] = sign / (_ONE + np.exp(min(-sign * logits[i, 0], np.float32(40))))
            continue
        top = logits[i, 0]
        for j in range(1, width):
            top = max(top, logits[i, j])
        total = _ZERO
        for j in range(width):
            gap = logits[i, j] - top
            deltas[i, j] = _ONE if gap == 0 else np.exp(max(gap, np.float32(-40)))
            total += deltas[i, j]
        for j in range(width):
            deltas[i, j] /= total
        deltas[i, label] -= _ONE


@_inner
def _backward(parameters: Floats, count: int, space: Workspace) -> None:
    sizes = space.sizes
    for layer in range(len(sizes) - 2, 0, -1):
        fan_in, fan_out = sizes[layer], sizes[layer + 1]
        weights = _matrix(parameters[space.starts[layer] :], fan_in, fan_out)
        above = _matrix(space.deltas[layer + 1], count, fan_out)
        deltas, activations = space.deltas[layer], space.activations[layer]
        scratch = _matrix(space.state[0], fan_out, fan_in)  # the gradient is written later
        multiply_transposed(above, weights, scratch, _matrix(deltas, count, fan_in))
        for k in range(count * fan_in):
            deltas[k] = deltas[k] if activations[k] > 0 else _ZERO


@_inner
def _sum_gradients(count: int, space: Workspace) -> None:
    sizes = space.sizes
    for layer in range(len(sizes) - 1):
        fan_in, fan_out = sizes[layer], sizes[layer + 1]
        gradient = space.state[0][space.starts[layer] :]
        deltas = _matrix(space.deltas[layer + 1], count, fan_out)
        below = _matrix(space.activations[layer], count, fan_in)
        multiply(below.T, deltas, _matrix(gradient, fan_in, fan_out))
        bias = gradient[fan_in * fan_out :]
        for j in range(fan_out):
            bias[j] = 0
        for i in range(count):
            for j in range(fan_out):
                bias[j] += deltas[i, j]


@_inner
def _clip_records(count: int, clip_norm: float, space: Workspace) -> None:
    """Scale each record's deltas so that its whole gradient has at most this norm."""
    sizes = space.sizes
    for i in range(count):
        squared_norm = 0.0
        for layer in range(len(sizes) - 1):
            inputs, deltas = _ONE, _ZERO
            for value in _matrix(space.activations[layer], count, sizes[layer])[i]:
                inputs += value * value
            for value in _matrix(space.deltas[layer + 1], count, sizes[layer + 1])[i]:
                deltas += value * value
            squared_norm += float(inputs * deltas)
        if squared_norm > clip_norm * clip_norm:
            scale = np.float32(clip_norm / np.sqrt(squared_norm))
            for layer in range(1, len(sizes)):
                row = _matrix(space.deltas[layer], count, sizes[layer])[i]
                for j in range(len(row)):
                    row[j] *= scale


@_inner
def _adam(parameters: Floats, divisor: float, number: int, step: Step, space: Workspace) -> None:
    beta_1, beta_2 = np.float32(step.beta_1), np.float32(step.beta_2)
    rest_1, rest_2 = np.float32(1 - step.beta_1), np.float32(1 - step.beta_2)
    correction = np.sqrt(1 - step.beta_2**number) / (1 - step.beta_1**number)
    rate, epsilon = np.float32(step.learning_rate * correction), np.float32(step.epsilon)
    scale, pull = np.float32(1 / divisor), np.float32(step.proximal_mu)
    for part in range(2 * len(space.sizes) - 2):
        layer, is_bias = divmod(part, 2)
        biases = space.starts[layer + 1] - space.sizes[layer + 1]
        start, end = (biases, space.starts[layer + 1]) if is_bias else (space.starts[layer], biases)
        decay = np.float32(0 if is_bias else step.weight_decay + step.batch_penalty / divisor)
        own, gradient = parameters[start:end], space.state[0][start:end]
        first, second = space.state[1][start:end], space.state[2][start:end]
        if pull > 0:
            anchor = space.state[3][start:end]
            for k in range(len(own)):
                gradient[k] += pull / scale * (own[k] - anchor[k])
        for k in range(len(own)):
            slope = gradient[k] * scale + decay * own[k]
            slope = _ZERO if abs(slope) < _NEGLIGIBLE else slope
            mean = beta_1 * first[k] + rest_1 * slope
            mean = _ZERO if abs(mean) < _NEGLIGIBLE else mean
            square = beta_2 * second[k] + rest_2 * slope * slope
            first[k], second[k] = mean, square
            own[k] -= rate * mean / (np.sqrt(square) + epsilon)


@_inner
def _restart(parameters: Floats, space: Workspace) -> None:
    for k in range(len(parameters)):
        space.state[1, k] = space.state[2, k] = 0
        space.state[3, k] = parameters[k]


@compiled
def batch_gradient(
    parameters: Floats,
    features: Floats,
    labels: Ints,
    batch: Ints,
    clip_norm: float,
    space: Workspace,
) -> None:
    """Leave the batch's summed gradient in the workspace; a clip norm of 0 means no clipping."""
    _forward(parameters, features, batch, space)
    _output_deltas(labels, batch, space)
    _backward(parameters, len(batch), space)
    if clip_norm > 0:
        _clip_records(len(batch), clip_norm, space)
    _sum_gradients(len(batch), space)


@compiled
def train_stack(
    stack: Floats,
    features: Floats,
    labels: Ints,
    orders: Ints,
    counts: Ints,
    batch_size: int,
    steps_done: int,
    step: Step,
    space: Workspace,
) -> None:
    """Train each network in place; `orders[network, epoch, :counts[network]]` are its rows.

    Adam starts afresh unless `steps_done` says that a stack of one carries on.
    """
    for network in range(len(stack)):
        parameters, number = stack[network], steps_done
        if not steps_done:
            _restart(parameters, space)
        for epoch in range(orders.shape[1]):
            for start in range(0, counts[network], batch_size):
                batch = orders[network, epoch][start : min(start + batch_size, counts[network])]
                number += 1
                batch_gradient(parameters, features, labels, batch, 0.0, space)
                _adam(parameters, float(len(batch)), number, step, space)


@compiled
def private_step(
    parameters: Floats,
    features: Floats,
    labels: Ints,
    batch: Ints,
    noise: Floats,
    clip_norm: float,
    expected_batch: float,
    steps_done: int,
    step: Step,
    space: Workspace,
) -> None:
    """One DP-SGD step. It is taken, noise and all, even when the sampled batch is empty."""
    if not steps_done:
        _restart(parameters, space)
    gradient = space.state[0]
    if len(batch):
        batch_gradient(parameters, features, labels, batch, clip_norm, space)
    for k in range(len(noise)):
        gradient[k] = noise[k] + (gradient[k] if len(batch) else _ZERO)
    _adam(parameters, expected_batch, steps_done + 1, step, space)
