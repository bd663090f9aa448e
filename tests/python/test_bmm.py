"""bmm against NumPy, on views that the checker does not make."""

import kernsmith as ks
import numpy as np
import pytest


def whole(*shape):
    return np.random.default_rng(sum(shape)).integers(-3, 4, shape).astype(np.float32)


@pytest.mark.parametrize("sizes", ["m=9 n=21 k=6", ""], ids=["fixed", "open"])
@pytest.mark.parametrize(("ta", "tb"), [(0, 0), (1, 1)])
def test_heads_of_a_wider_tensor_times_one_broadcast_matrix(sizes, ta, tb):
    heads = whole(2, 6 if ta else 9, 3, 9 if ta else 6).transpose(0, 2, 1, 3)
    b = np.broadcast_to(whole(21, 6) if tb else whole(6, 21), (2, 3, 21, 6) if tb else (2, 3, 6, 21))
    c = whole(2, 3, 9, 21)
    wanted = 2 * (heads.swapaxes(2, 3) if ta else heads) @ (b.swapaxes(2, 3) if tb else b) - c
    assert ks.plan(f"bmm {sizes} dtype=f32 ta={ta} tb={tb} alpha=2 beta=-1")(a=heads, b=b, c=c) is c
    np.testing.assert_array_equal(c, wanted)


def test_c_is_not_read_when_beta_is_zero():
    a, b, c = whole(4, 9, 6), whole(4, 6, 21), np.full((4, 9, 21), np.nan, np.float32)
    ks.plan("bmm m=9 n=21 k=6 dtype=f32")(a=a, b=b, c=c)
    np.testing.assert_array_equal(c, a @ b)
