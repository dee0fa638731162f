"""Vector (SIMD) and bit instructions for kernels.

Numba does not vectorise short loops over arrays that may overlap, so these spell the vectors out, and LLVM maps them
to whatever the processor has. A vector is one row of a C-ordered matrix: `LANES` floats or `BLOCK_WORDS` words. A lane
is one place in a vector. Floats combine with `+`, `-` and `*`, and words with `&` and `|`. A mask is an integer with
one bit for each lane.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from functools import reduce
from itertools import zip_longest
from typing import Any

from llvmlite import ir
from numba import types
from numba.core.cgutils import create_struct_proxy  # The way to a value's fields in Numba's guide to extensions.
from numba.extending import lower_builtin, models, register_model, type_callable

from psddlogic.arrays import BLOCK_ROWS, BLOCK_WORDS
from psddlogic.jit import instruction

LANES = 16  # Several hardware vectors, so that reading an element's slots is repaid over more rows.
ALL_LANES = (1 << LANES) - 1
_LN2 = 0.6931471803691238, 1.9082149292705877e-10  # ln 2 in two parts, so that multiples of the first are exact.


class _Vector(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any) -> None:
        super().__init__(f"Vector({dtype})")
        self.dtype = dtype


def _layout(dtype: Any) -> Any:
    if dtype == types.float64:
        return ir.VectorType(ir.DoubleType(), LANES)
    return ir.VectorType(ir.IntType(64), BLOCK_WORDS)


register_model(_Vector)(lambda manager, vector: models.PrimitiveModel(manager, vector, _layout(vector.dtype)))


def _define_operator(symbol: Callable[[Any, Any], Any], opcode: str) -> None:
    type_callable(symbol)(lambda _: lambda a, b: a if isinstance(a, _Vector) and a == b else None)
    lower_builtin(symbol, _Vector, _Vector)(lambda _, builder, __, args: getattr(builder, opcode)(*args))


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.and_, "and_")
_define_operator(operator.or_, "or_")


def _data(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """A pointer to the first item of the array that is the first argument."""
    return create_struct_proxy(signature.args[0])(context, builder, value=args[0]).data


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """A pointer to the vector that the first two arguments, a matrix and a row, name."""
    data, layout = _data(context, builder, signature, args), _layout(signature.args[0].dtype)
    first = builder.gep(data, [builder.mul(args[1], args[1].type(layout.count))])
    return builder.bitcast(first, layout.as_pointer())


def _read(context: Any, builder: Any, signature: Any, args: Any, layout: Any) -> Any:
    """A value of type `layout`, read from an array (the first argument) at an index (the second)."""
    data = _data(context, builder, signature, args)
    return builder.load(builder.bitcast(builder.gep(data, [args[1]]), layout.as_pointer()), align=1)


def _repeat(builder: Any, value: Any, count: int) -> Any:
    blank, lane = ir.VectorType(value.type, count)(ir.Undefined), ir.IntType(32)
    first = builder.insert_element(blank, value, lane(0))
    return builder.shuffle_vector(first, blank, ir.VectorType(lane, count)(None))


@instruction
def load(typing: Any, matrix: Any, row: Any) -> Any:
    """A row of a matrix."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args), align=8)

    return _Vector(matrix.dtype)(matrix, types.int64), emit


@instruction
def store(typing: Any, matrix: Any, row: Any, vector: Any) -> Any:
    """Overwrite a row of a matrix."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, signature, args), align=8)

    return types.void(matrix, types.int64, vector), emit


@instruction
def eight_bytes(typing: Any, array: Any, first: Any) -> Any:
    """A word made of eight consecutive cells of a C-ordered array of bytes, the first one lowest."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _read(context, builder, signature, args, ir.IntType(64))

    return types.int64(array, types.int64), emit


@instruction
def prefetch(typing: Any, matrix: Any, row: Any) -> Any:
    """Start fetching a row of floats from memory, or the start of a row of any other array."""
    is_vector = matrix.dtype == types.float64 and matrix.ndim == 2

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        array = create_struct_proxy(matrix)(context, builder, value=args[0])
        offset = builder.mul(args[1], builder.extract_value(array.strides, 0))
        first = builder.gep(builder.bitcast(array.data, ir.IntType(8).as_pointer()), [offset])
        number = ir.IntType(32)
        shape = ir.FunctionType(ir.VoidType(), [first.type, number, number, number])
        fetch = builder.module.declare_intrinsic("llvm.prefetch.p0", fnty=shape)
        for line in range(0, 8 * LANES if is_vector else 1, 64):
            # LLVM's 0, 3 and 1 mean: for reading, into every cache, as data.
            builder.call(fetch, [builder.gep(first, [number(line)]), number(0), number(3), number(1)])

    return types.void(matrix, types.int64), emit


@instruction
def broadcast(typing: Any, number: Any) -> Any:
    """One float, or one word, in every lane."""
    dtype = types.float64 if isinstance(number, types.Float) else types.int64
    return _Vector(dtype)(dtype), lambda _, builder, __, args: _repeat(builder, args[0], _layout(dtype).count)


@instruction
def maximum(typing: Any, a: Any, b: Any) -> Any:
    """The larger float in each lane."""
    return a(a, b), lambda _, builder, __, args: builder.select(builder.fcmp_ordered(">", *args), *args)


def _series(builder: Any, x: Any, coefficients: list[float]) -> Any:
    """A polynomial, lowest power first, by Estrin's scheme, whose steps wait less on each other than Horner's."""
    terms = [x.type(coefficient) for coefficient in coefficients]
    while len(terms) > 1:
        pairs = zip_longest(terms[::2], terms[1::2])
        terms = [low if high is None else builder.fadd(low, builder.fmul(high, x)) for low, high in pairs]
        x = builder.fmul(x, x)
    return terms[0]


@instruction
def exp(typing: Any, vector: Any) -> Any:
    """The exponential of floats below 709, to about one rounding. It is 0 below -708, and for NaN."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        x, floats, words = args[0], args[0].type, ir.VectorType(ir.IntType(64), LANES)
        # With x = k ln 2 + rest, adding `shift` rounds k to an integer and leaves it in the lowest bits.
        shift, rest = floats(1.5 * 2.0**52), x
        shifted = builder.fadd(builder.fmul(x, floats(1 / math.log(2))), shift)
        for part in _LN2:
            rest = builder.fsub(rest, builder.fmul(builder.fsub(shifted, shift), floats(part)))
        power = builder.shl(builder.add(builder.bitcast(shifted, words), words(1023)), words(52))
        # With `rest` within ln 2 / 2 of zero, terms after the 14th are below a float's precision.
        taylor = _series(builder, rest, [1 / math.factorial(i) for i in range(14)])
        result = builder.fmul(taylor, builder.bitcast(power, floats))
        return builder.select(builder.fcmp_ordered(">", x, floats(-708.0)), result, floats(0.0))

    return vector(vector), emit


@instruction
def log1p(typing: Any, vector: Any) -> Any:
    """`log(1 + x)` for floats from 0 to 1, as `2 atanh(x / (2 + x))`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        ratio = builder.fdiv(args[0], builder.fadd(args[0], args[0].type(2.0)))
        # The ratio is at most 1 / 3, so terms after the 16th are below a float's precision.
        odd = _series(builder, builder.fmul(ratio, ratio), [2 / (2 * i + 1) for i in range(16)])
        return builder.fmul(ratio, odd)

    return vector(vector), emit


def _mask(builder: Any, flags: Any) -> Any:
    return builder.zext(builder.bitcast(flags, ir.IntType(flags.type.count)), ir.IntType(64))


@instruction
def greater(typing: Any, a: Any, b: Any) -> Any:
    """The mask of the lanes where `a > b`."""
    return types.int64(a, b), lambda _, builder, __, args: _mask(builder, builder.fcmp_ordered(">", *args))


@instruction
def occupied_groups(typing: Any, words: Any) -> Any:
    """A bit for each group of `LANES` rows in a block, which is set if the bit of any of those rows is."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        groups = builder.bitcast(args[0], ir.VectorType(ir.IntType(LANES), BLOCK_ROWS // LANES))
        return _mask(builder, builder.icmp_unsigned("!=", groups, groups.type(None)))

    return types.int64(words), emit


@instruction
def gather_bit(typing: Any, numbers: Any, first: Any, bit: Any) -> Any:
    """A word made of one bit from each of 64 consecutive 32-bit numbers."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        layout = ir.VectorType(ir.IntType(32), 64)
        vector = _read(context, builder, signature, args, layout)
        lift = builder.trunc(builder.sub(args[2].type(31), args[2]), layout.element)
        return _mask(builder, builder.icmp_signed("<", builder.shl(vector, _repeat(builder, lift, 64)), layout(None)))

    return types.int64(numbers, types.int64, types.int64), emit


@instruction
def blend(typing: Any, mask: Any, a: Any, b: Any) -> Any:
    """`a` in the lanes of the mask, and `b` in the others."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        powers = ir.VectorType(ir.IntType(64), LANES)([1 << lane for lane in range(LANES)])
        chosen = builder.icmp_unsigned("==", builder.and_(_repeat(builder, args[0], LANES), powers), powers)
        return builder.select(chosen, args[1], args[2])

    return a(types.int64, a, b), emit


@instruction
def sum_lanes(typing: Any, vector: Any) -> Any:
    """The sum of the floats, added pairwise in a fixed order."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        rest, lane = args[0], ir.IntType(32)
        while (half := rest.type.count // 2) > 0:
            picks = [ir.VectorType(lane, half)(list(range(first, first + half))) for first in (0, half)]
            rest = builder.fadd(*(builder.shuffle_vector(rest, rest, pick) for pick in picks))
        return builder.extract_element(rest, lane(0))

    return types.float64(vector), emit


@instruction
def select(typing: Any, condition: Any, a: Any, b: Any) -> Any:
    """The integer `a if condition else b`, without a branch to mispredict."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        chosen = builder.select(*args)
        chosen.set_metadata("unpredictable", builder.module.add_metadata([]))
        return chosen

    return types.int64(types.boolean, types.int64, types.int64), emit


@instruction
def lowest_bit(typing: Any, word: Any) -> Any:
    """The position of the lowest one in a word that is not zero."""
    return types.int64(types.int64), lambda _, builder, __, args: builder.cttz(args[0], ir.IntType(1)(1))


@instruction
def popcount(typing: Any, words: Any) -> Any:
    """The number of ones in a block."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        words = (builder.extract_element(args[0], ir.IntType(32)(word)) for word in range(BLOCK_WORDS))
        return reduce(builder.add, map(builder.ctpop, words))

    return types.int64(words), emit


@instruction
def splitmix64(typing: Any, key: Any, counter: Any) -> Any:
    """Output number `counter` of the SplitMix64 generator seeded with `key`, cut to 63 bits.

    It serves as a hash, and as a random number that does not depend on the order of the work.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        word = args[0].type
        state = builder.add(args[0], builder.mul(args[1], word(0x9E3779B97F4A7C15)))
        for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1):
            state = builder.mul(builder.xor(state, builder.lshr(state, word(shift))), word(factor))
        return builder.lshr(state, word(1))

    return types.int64(types.int64, types.int64), emit
