"""Views and values that the checker does not try on linear and bmm. test_cuda_schedules.py runs them on the twins."""

import kernsmith as ks
import numpy as np
import pytest
from cuda_scenarios import OnGpu

random = np.random.default_rng(0)


def whole(*shape, dtype=np.float16):
    return random.integers(-2, 3, shape).astype(dtype)


def bound(problem, *weights):
    return ks.plan(f"linear {problem}", device="cuda").bind(*map(OnGpu, weights))


def run(layer, x, n, dtype=np.float32):
    y = np.zeros((len(x), n), dtype)
    layer(OnGpu(x), OnGpu(y))
    return y


def rows_in_any_view():
    w = whole(72, 136)
    layer = bound("n=72 k=136 dtype=f16 residual=1", w)
    for m in (2, 50):
        wide = whole(3, m + 1, 152)
        for x in (wide[:, :m, :136], wide[:, 1:, 1:137], wide[::-1, ::-1, 8:144][:, :m], wide[0, 0:1, :136]):
            x = np.lib.stride_tricks.as_strided(x, (3, m, 136), x.strides if x.ndim == 3 else (0, 0, 2))
            for first in (0, 1):
                around = whole(3, m + 2, 80)
                wanted, y = around.copy(), around[:, :m, first : first + 72]
                wanted[:, :m, first : first + 72] += x @ w.T
                layer(OnGpu(x), OnGpu(y), OnGpu(y))
                np.testing.assert_array_equal(around, wanted)


def nan_stays_in_its_row():
    w, scales = np.ones((17, 65), np.int8), np.ones((17, 1), np.float32)
    for m, quant in ((4, "none"), (40, "token")):
        x = np.ones((m, 65), np.float16)
        x[1::2, 0] = np.nan
        y = run(bound(f"m={m} n=17 k=65 dtype=f16 weights=int8 quant={quant}", w, scales), x, 17, np.float16)
        assert (y[::2] == 65).all() and np.isnan(y[1::2]).all()


def integer_sums_do_not_overflow():
    for k in (64, 140_000):
        w = np.repeat(np.int8([[127], [-128]]), k, 1)
        layer = bound(f"m=2 n=2 k={k} dtype=f32 weights=int8 quant=token invariant=1", w, np.ones((2, 1), np.float32))
        y = run(layer, np.repeat(np.float32([[127], [-127]]), k, 1), 2)
        np.testing.assert_allclose(y, np.outer([127.0 * k, -127.0 * k], [127, -128]), rtol=0 if k == 64 else 1e-5)


def invariant_rows_keep_their_bits():
    codes, scales = random.integers(0, 256, (40, 350), np.uint8), random.random((40, 6), np.float32)
    layer = bound("n=40 k=700 dtype=f16 out_dtype=f32 weights=int4 group=128 invariant=1", codes, scales)
    x = random.standard_normal((130, 700)).astype(np.float16)
    wanted = run(layer, x, 40)
    assert all((run(layer, x[-m:], 40) == wanted[-m:]).all() for m in (1, 7, 50))


def an_order_is_followed_only_inside_x():
    with pytest.raises(ks.Error, match="index"):
        bound("m=1 n=3 k=9 dtype=f16 reordered=1", whole(3, 9), np.arange(1, 10))


def packed_weights_are_hardly_larger():
    codes, scales = np.zeros((160, 288), np.uint8), np.ones((160, 5), np.float16)
    layer = bound("m=1 n=160 k=576 weights=int4 group=128 scale_dtype=f16", codes, scales)
    assert layer.packed_size <= 1.05 * (codes.nbytes + scales.nbytes)


def batches_in_any_view():
    plan = ks.plan("bmm batch=6 m=70 n=72 k=80 dtype=f16 beta=1", device="cuda")
    a, b = whole(6, 70, 80), whole(80, 72)
    b = np.lib.stride_tricks.as_strided(b, (6, 80, 72), (0, *b.strides))
    heads, shifted = whole(70, 6, 80).transpose(1, 0, 2), whole(6, 70, 81)[..., 1:]
    for left in (a, heads, shifted, a[::-1]):
        around = whole(2, 4, 70, 75)
        wanted = around.copy()
        wanted[:, :3, :, 1:73] += (left @ b).reshape(2, 3, 70, 72)
        plan(OnGpu(left), OnGpu(b), OnGpu(around[:, :3, :, 1:73]))
        np.testing.assert_array_equal(around, wanted)


if __name__ == "__main__":
    rows_in_any_view()
    nan_stays_in_its_row()
    integer_sums_do_not_overflow()
    invariant_rows_keep_their_bits()
    an_order_is_followed_only_inside_x()
    packed_weights_are_hardly_larger()
    batches_in_any_view()
