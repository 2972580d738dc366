"""OpenCL's math functions in 80-bit floats, from NumPy, the C library and the specification."""

import ctypes

import numpy as np

LONG = np.longdouble
PI = 4 * np.arctan(LONG(1))
_LIBM = ctypes.CDLL("libm.so.6")


class _Long(ctypes.c_longdouble):
    """ctypes would round the plain type to a double."""


def from_c(name):
    function = getattr(_LIBM, name)
    function.restype = _Long

    def each(*arrays):
        columns = [(_Long * len(a)).from_buffer_copy(a.tobytes()) for a in arrays]
        results = (bytes(function(*row)) for row in zip(*columns, strict=True))
        return np.frombuffer(b"".join(results), LONG)

    return each


def sinpi(x):
    turn = np.fmod(abs(x), 2)
    half = np.fmod(turn, 1)
    size = np.sin(PI * np.minimum(half, 1 - half))
    return np.where(turn > 1, -size, size) * np.copysign(1, x)


def cospi(x):
    turn = np.fmod(abs(x), 2)
    return np.sin(PI * (0.5 - np.minimum(turn, 2 - turn)))


def tanpi(x):
    return sinpi(x) / cospi(x)


def powr(x, y):
    undefined = (x < 0) | np.isnan(x) | np.isnan(y) | ((x == 1) & np.isinf(y))
    undefined |= (y == 0) & ((x == 0) | np.isinf(x))
    return np.where(undefined, np.nan, abs(x) ** y)


def rootn(x, n):
    odd = n % 2 == 1
    size = abs(x) ** (1 / n)
    return np.where((n == 0) | ((x < 0) & ~odd), np.nan, np.where(odd, np.copysign(size, x), size))


def fract(x):
    return np.where(np.isinf(x) | (x == 0), np.copysign(0, x), x - np.floor(x))


def ulps(got, exact):
    """Errors in units of the last place. A wrong NaN, infinity or sign of zero is infinite."""
    info, wide = np.finfo(got.dtype), got.astype(LONG)
    rounded = exact.astype(got.dtype)
    _, exponent = np.frexp(exact)
    exponent = np.where(exact == 0, info.minexp, np.maximum(exponent - 1, info.minexp))
    beyond = np.copysign(np.ldexp(LONG(1), info.maxexp), wide)
    error = abs(np.where(np.isinf(got), beyond, wide) - exact)
    error /= np.ldexp(LONG(1), exponent - info.nmant)
    error[np.isnan(error)] = np.inf
    error[(got == rounded) & np.isinf(got) | np.isnan(got) & np.isnan(exact)] = 0
    error[(got == 0) & (exact == 0) & (np.signbit(got) != np.signbit(exact))] = np.inf
    return error


# The limits are those of the specification's section 7.4, where 0.5 is "correctly rounded".
OF_ONE = {
    "acos(a)": (4, np.arccos),
    "acosh(a)": (4, np.arccosh),
    "acospi(a)": (5, lambda x: np.arccos(x) / PI),
    "asin(a)": (4, np.arcsin),
    "asinh(a)": (4, np.arcsinh),
    "asinpi(a)": (5, lambda x: np.arcsin(x) / PI),
    "atan(a)": (5, np.arctan),
    "atanh(a)": (5, np.arctanh),
    "atanpi(a)": (5, lambda x: np.arctan(x) / PI),
    "cbrt(a)": (2, np.cbrt),
    "ceil(a)": (0, np.ceil),
    "cos(a)": (4, np.cos),
    "cosh(a)": (4, np.cosh),
    "cospi(a)": (4, cospi),
    "degrees(a)": (2, lambda x: x * 180 / PI),
    "erf(a)": (16, from_c("erfl")),
    "erfc(a)": (16, from_c("erfcl")),
    "exp(a)": (3, np.exp),
    "exp2(a)": (3, np.exp2),
    "exp10(a)": (3, lambda x: 10**x),
    "expm1(a)": (3, np.expm1),
    "fabs(a)": (0, np.abs),
    "floor(a)": (0, np.floor),
    "fract(a, &whole)": (1, fract),
    "fract(a, &whole), whole": (0, np.floor),
    "frexp(a, &exponent)": (0, lambda x: np.frexp(x)[0]),
    "log(a)": (3, np.log),
    "log2(a)": (3, np.log2),
    "log10(a)": (3, np.log10),
    "log1p(a)": (2, np.log1p),
    "logb(a)": (0, from_c("logbl")),
    "modf(a, &whole)": (0, lambda x: np.modf(x)[0]),
    "modf(a, &whole), whole": (0, np.trunc),
    "radians(a)": (2, lambda x: x * PI / 180),
    "rint(a)": (0, np.rint),
    "round(a)": (0, from_c("roundl")),
    "rsqrt(a)": (2, lambda x: 1 / np.sqrt(x)),
    "sign(a)": (0, lambda x: np.where(np.isnan(x), 0, np.copysign(np.sign(x), x))),
    "sin(a)": (4, np.sin),
    "sincos(a, &whole)": (4, np.sin),
    "sincos(a, &whole), whole": (4, np.cos),
    "sinh(a)": (4, np.sinh),
    "sinpi(a)": (4, sinpi),
    "sqrt(a)": (0.5, np.sqrt),
    "tan(a)": (5, np.tan),
    "tanh(a)": (5, np.tanh),
    "tanpi(a)": (6, tanpi),
    "tgamma(a)": (16, from_c("tgammal")),
    "trunc(a)": (0, np.trunc),
}
OF_TWO = {
    "a / b": (0.5, np.divide),
    "atan2(a, b)": (6, np.arctan2),
    "atan2pi(a, b)": (6, lambda y, x: np.arctan2(y, x) / PI),
    "copysign(a, b)": (0, np.copysign),
    "fdim(a, b)": (0.501, from_c("fdiml")),
    "fmod(a, b)": (0, np.fmod),
    "hypot(a, b)": (4, np.hypot),
    "pow(a, b)": (16, np.power),
    "powr(a, b)": (16, powr),
    "remainder(a, b)": (0, from_c("remainderl")),
    "remquo(a, b, &exponent)": (0, from_c("remainderl")),
}
WITH_AN_INTEGER = {
    "ldexp(a, b)": (0.5, lambda x, n: np.ldexp(x, np.clip(n, -5000, 5000).astype(np.int32))),
    "pown(a, b)": (16, np.power),
    "rootn(a, b)": (16, rootn),
}
