"""Each mistake raises, names the argument, changes nothing and keeps no reference."""

import re
import sys

import kernels as k
import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided

X, Y = np.ones(4, np.float32), np.ones(4, np.float32)
M, WIDE = np.ones((2, 2), np.float32), np.ones(4)
FROZEN = np.broadcast_to(Y, (4,))
MISALIGNED = np.zeros(17, np.uint8)[1:].view(np.float32)

CASES = [
    (k.axpy, (1, WIDE, Y), TypeError, "axpy(): `x` must be float32 or int32, but is float64"),
    (
        k.axpy,
        (1, X, Y.view(np.int32)),
        TypeError,
        "`y` must be float32 to go with `x`, but is int32",
    ),
    (k.positive, (X.view(np.complex64),), TypeError, "`x` must be float32, but is complex64"),
    (k.positive, (X.astype(">f4"),), TypeError, "`x` is an array of >f4 that DLPack cannot share"),
    (k.positive, ([1.0],), TypeError, "`x` must be an array, but is list"),
    (k.positive, (None,), TypeError, "`x` must be an array, but is NoneType"),
    (k.positive, (X.__dlpack__(),), TypeError, "`x` must be an array, but is PyCapsule"),
    (k.positive, (MISALIGNED,), ValueError, "`x` must be in memory that is aligned to 4 bytes"),
    (k.copy, (X,), ValueError, "`x` must have rank 0 or 2, but has rank 1"),
    (k.copy, (np.ones((1,) * 9),), ValueError, "`x` must have at most 8 dimensions, but has 9"),
    (
        k.copy,
        (np.full((1, 2), 2, np.uint8).view(bool),),
        ValueError,
        "`x` must hold only the bytes",
    ),
    (k.axpy, (1, X[:3], Y), ValueError, "`n` is 3 in `x` (axis 0 of [3]), but 4 in `y`"),
    (k.lengths, (X[None],), ValueError, "`x` must have shape [_, 2] or [_, 3], but has [1, 4]"),
    (k.laplace, (WIDE[:1],), ValueError, "`out` has no extent for axis 0"),
    (k.every, (X, 0), ValueError, "`out` has no extent for axis 0"),
    (k.ramp, ((1 << 25, 1 << 25), (1, 1)), MemoryError, "allocate"),
    (k.axpy, (1, X), TypeError, "missing 1 required positional argument: 'y'"),
    (k.axpy, (1, X, FROZEN), ValueError, "`y` must be writable, but is read-only"),
    (
        k.axpy,
        (1, X, as_strided(Y, (4,), (0,))),
        ValueError,
        "`y` is written, so it must not overlap itself, but has shape [4] and strides [0]",
    ),
    (
        k.axpy,
        (1, Y, Y),
        ValueError,
        "`y` is written, so it must have memory of its own, but it overlaps `x`",
    ),
    (k.axpy, (1, Y[:2], Y[2:0:-1]), ValueError, "overlaps `x`"),
    (k.axpy, ("1", X, Y), TypeError, "`a` must be a number, but is str"),
    (k.every, (X, 1.0), TypeError, "`step` must be an integer, but is float"),
    (k.every, (X, -1), OverflowError, "`step` must be from 0 to 18446744073709551615, but is -1"),
    (k.every, (X, 1 << 200), OverflowError, "`step` is too large for `usize`"),
    (k.ramp, ((1, 2, 3), (1, 1)), ValueError, "`size` must have 2 numbers, but has 3"),
    (k.ramp, (2, (1, 1)), TypeError, "`size` must be a sequence of 2 numbers, but is int"),
    (k.divide, (1, 1, 1), TypeError, "`is_exact` must be a bool, but is int"),
    (k.gather, (X, np.array([4])), IndexError, "index [4] is out of bounds for `x` of shape [4]"),
    (k.divide, (1, 0, False), ArithmeticError, "kernel `divide` at "),
    (k.divide, (1, 2, True), AssertionError, "it leaves a remainder"),
]


def references(arguments):
    return [sys.getrefcount(it) for it in arguments if isinstance(it, np.ndarray)]


@pytest.mark.parametrize(("function", "arguments", "error", "message"), CASES)
def test_a_mistake_is_named(function, arguments, error, message):
    before = references(arguments)
    with pytest.raises(error, match=re.escape(message)):
        function(*arguments)
    assert references(arguments) == before
    assert (X == 1).all() and (Y == 1).all()


def test_a_call_keeps_no_reference():
    out = np.empty_like(M)
    before = references([M, out])
    k.copy(M, out=out)
    assert references([M, out]) == before
    made, plain = k.copy(M), np.empty_like(M)
    assert sys.getrefcount(made) == sys.getrefcount(plain)


def test_two_outputs_may_not_overlap():
    out = np.empty(4)
    with pytest.raises(ValueError, match="`sines` is written.* overlaps `cubes`"):
        k.parts(WIDE, sines=out, cubes=out[::-1])


def test_exactly_the_slices_that_share_memory_are_refused():
    random, refused = np.random.default_rng(0), 0

    def piece(table):
        steps = random.choice([-3, -2, -1, 1, 2, 3], 2)
        rows, columns = random.integers(0, 3, 2)
        view = table.T if random.random() < 0.3 else table
        return view[:: steps[0], :: steps[1]][rows : rows + 3, columns : columns + 3]

    for _ in range(3000):
        table = np.arange(15 * 16, dtype=np.float32).reshape(15, 16)
        x, out = piece(table), piece(table)
        if np.shares_memory(x, out):
            refused += 1
            with pytest.raises(ValueError, match="overlaps `x`"):
                k.copy(x, out=out)
        else:
            np.testing.assert_array_equal(k.copy(x, out=out), x)
    assert 100 < refused < 2900


def test_arrays_of_different_types_overlap_by_a_byte():
    memory = np.zeros(2, np.float32)
    x = memory[:1]
    assert k.triangle(x, out=memory.view(np.uint8)[4:5]) == [1]
    with pytest.raises(ValueError, match="overlaps `x`"):
        k.triangle(x, out=memory.view(np.uint8)[3:4])


class Elsewhere:
    def __init__(self, device):
        self.device = device

    def __dlpack_device__(self):
        return self.device

    def __dlpack__(self, **_options):
        raise AssertionError("it is refused by its device")


def test_devices_must_agree():
    with pytest.raises(ValueError, match="`y` must be on the CPU, as `x` is, but is on cuda:1"):
        k.axpy(1, X, Elsewhere((2, 1)))
    with pytest.raises(NotImplementedError, match="`x` must be on the CPU or .* is on Metal"):
        k.positive(Elsewhere((8, 0)))
