"""Each kernel's checksum after so many loops, worked out in Python with none of its code."""

from fractions import Fraction

import numpy as np


def _over_laps(lap_terms, loops):
    laps, rest = divmod(loops, len(lap_terms))
    return float(laps * lap_terms.sum() + lap_terms[:rest].sum())


def _operands(left_shape, right_shape):
    left = (np.arange(np.prod(left_shape)) * 7 % 13 + 1) / 8
    right = (np.arange(np.prod(right_shape)) * 5 % 11 + 1) / 4
    return left.reshape(left_shape), right.reshape(right_shape)


def _weighted(product, loops):
    return float(loops * (product.ravel() @ np.arange(1, product.size + 1)))


def _int(loops):
    return float(2**44 + 3 * loops)


def float_chain(loops, x=1.0):
    for _ in range(loops):
        fused = float(Fraction(x) * Fraction(1.7) + Fraction(2.3))  # Rounded once.
        x = (fused - 0.6) / 1.7 + 0.1
    return x


def neon_products():
    steps = np.tile(np.float32([0.11, 0.13, 0.17, 0.19]), (65536, 1))
    steps[0] = [1.1, 2.2, 3.3, 4.4]
    lanes = np.add.accumulate(steps) * np.float32([0.7, 1.3, 1.9, 2.3])
    return ((lanes[:, 0] + lanes[:, 1]) + (lanes[:, 2] + lanes[:, 3])).astype(float)


def _neon(loops):
    products = neon_products()
    laps, rest = divmod(loops, len(products))
    return float(laps * products[-1] + (products[rest - 1] if rest else 0))


def _simd_dot(loops):
    moving = np.array([1, 2, 3, 4]) + np.outer(np.arange(1024), [0.125, 0.375, 0.625, 0.875])
    return _over_laps(moving @ [0.75, 1.25, 1.75, 2.25], loops)


def _int_dot(loops):
    return _over_laps(np.outer(np.arange(1, 257), [1, 3, 5, 7]) % 256 @ [3, 5, 7, 11], loops)


def _float_mmul(loops):
    left, right = _operands((16, 16), (16, 16))
    raised = left + np.eye(256).reshape(256, 16, 16)
    return _over_laps((raised @ right).reshape(256, 256).diagonal(), loops)


def _vdsp_mmul(loops):
    return _weighted(np.matmul(*_operands((16, 16), (16, 16))), loops)


def _sparse_mmul(loops):
    entries, columns = _operands((4,), (2, 4))
    sparse = np.zeros((4, 4))
    sparse[[0, 3, 2, 1], [0, 0, 1, 3]] = entries
    return _weighted((sparse @ columns.T).T, loops)


def _bnns_mmul(loops):
    return _weighted(np.matmul(*_operands((3, 4, 2), (3, 2, 2))), loops)


def memory_stream(loops, size=32768):
    """The words are multiples of one number, so their sum is that of an arithmetic series."""
    laps, rest = divmod(16 * loops, words := size // 128 * 16)
    return float((laps * words * (words - 1) + rest * (rest - 1)) // 2 * 0x9E3779B97F4A7C15 % 2**53)


def chase_order(size):
    """The lines of one lap, in the order that they are reached from line 0."""
    links, random = list(range(size // 128)), 1
    for line in reversed(links[1:]):
        random = (random * 6364136223846793005 + 1442695040888963407) % 2**64
        other = (random >> 24) % line
        links[line], links[other] = links[other], links[line]
    order = [links[0]]
    while order[-1]:
        order.append(links[order[-1]])
    return np.array(order)


def memory_chase(loops, size):
    return _over_laps(chase_order(size), loops)


CHECKSUMS = {
    "memory": memory_stream,
    "empty": float,
    "int": _int,
    "float": float_chain,
    "neon": _neon,
    "simd-dot": _simd_dot,
    "int-dot": _int_dot,
    "float-mmul": _float_mmul,
    "vdsp-mmul": _vdsp_mmul,
    "sparse-mmul": _sparse_mmul,
    "bnns-mmul": _bnns_mmul,
}
