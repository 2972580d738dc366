"""Many of CuPy's own kernels, against NumPy."""

import cupy as cp
import numpy as np
from cupy.testing import assert_allclose

EXPRESSIONS = [
    "x.sum(), x.max(0), x.argmin(1), x.var(1), (x > 3).any(0), x[:1, :3].sum()",
    "x.cumsum(), x.cumsum(0), x.cumsum(1), x[0, :5].cumprod(), (x > 3).cumsum()",
    "(x + 1j).cumsum(), (x + 1j).sum(0), x.astype('f2').max(1), x.astype('i1').argmax()",
    "xp.sort(x), xp.sort(x.ravel()), xp.unique(x), xp.median(x, 0)",
    "x[x > 3], x[i], x[:, i], x.nonzero()[1], xp.argwhere(x > 7), xp.take_along_axis(x[0], i, 0)",
    "xp.bincount(i), xp.histogram(x, 5)[0], xp.searchsorted(xp.sort(i), i), xp.isin(x, i)",
    "xp.concatenate([x, x.T.T]), xp.pad(x, 2), xp.tril(x), xp.roll(x, 3), xp.repeat(i, 3)",
    "x.astype('i4') @ x.astype('i4').T, xp.packbits(x > 3)",
    "xp.nanmax(x, 0), xp.nanmean(x), xp.percentile(x, 30), xp.diff(x), xp.count_nonzero(x, 1)",
]

random = np.random.default_rng(0)
arrays = {"x": random.integers(0, 9, (67, 131)).astype("f8"), "i": random.integers(0, 60, 100)}
ours = {name: cp.asarray(array) for name, array in arrays.items()}
for expression in EXPRESSIONS:
    results = eval(expression, {"xp": cp, **ours}), eval(expression, {"xp": np, **arrays})
    for result, expected in zip(*results, strict=True):
        assert_allclose(result, expected, err_msg=expression)

counts = cp.zeros(60, "i4")
cp.add.at(counts, ours["i"], 1)
assert_allclose(counts, np.bincount(arrays["i"], minlength=60))
counts[ours["i"]] = 0
assert not counts.any()
