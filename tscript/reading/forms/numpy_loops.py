# mypy: allow-untyped-defs, allow-untyped-calls
"""Functions of NumPy and Python, written as the generic kernels that stand for them. `routines.py` reads this text.

The parameters have no annotations, so that each takes its type from the call. Each function returns only at its end.
"""

import numpy as np


def argmax(a):
    flat, best = a.ravel(), 0
    if len(flat) == 0:
        raise ValueError("an empty array has no argmax")
    for i in range(1, len(flat)):
        if precedes(flat[best], flat[i]):
            best = i
    return best


def argmin(a):
    flat, best = a.ravel(), 0
    if len(flat) == 0:
        raise ValueError("an empty array has no argmin")
    for i in range(1, len(flat)):
        if flat[i] < flat[best] or (np.isnan(flat[i]) and not np.isnan(flat[best])):
            best = i
    return best


def precedes(x, y):
    """NaN comes last."""
    return x < y or (np.isnan(y) and not np.isnan(x))


def python_max(a):
    """Unlike NumPy's, it passes over a NaN that is not first."""
    if len(a) == 0:
        raise ValueError("an empty array has no max")
    best = a[0]
    for value in a:
        best = max(best, value)
    return best


def python_min(a):
    if len(a) == 0:
        raise ValueError("an empty array has no min")
    best = a[0]
    for value in a:
        best = min(best, value)
    return best


def var(a):
    return ((a - a.mean()) ** 2).mean()


def std(a):
    return np.sqrt(var(a))


def norm(x):
    return np.sqrt(((x * 1.0) ** 2).sum())


def count_nonzero(a):
    return (a != 0).sum()


def cumsum(a):
    flat = a.ravel()
    total = flat[:0].sum()  # a zero of the type that sums have
    out = np.empty(len(flat), total.dtype)
    for i in range(len(flat)):
        total += flat[i]
        out[i] = total
    return out


def cumprod(a):
    flat = a.ravel()
    total = flat[:0].prod()  # a one of the type that products have
    out = np.empty(len(flat), total.dtype)
    for i in range(len(flat)):
        total *= flat[i]
        out[i] = total
    return out


def bincount(x, weights=None, minlength=0):
    if x.ndim != 1 or minlength < 0:
        raise ValueError("np.bincount takes an array of one dimension, and a `minlength` that is not negative")
    size = int(minlength)
    for value in x:
        if value < 0:
            raise ValueError(f"np.bincount has no bin for {value}")
        size = max(size, int(value) + 1)
    out = np.zeros(size, np.int64 if weights is None else np.float64)
    if weights is None:
        for value in x:
            out[value + 0] += 1  # a bool becomes a number
    else:
        for value, weight in zip(x, weights, strict=True):
            out[value + 0] += weight
    return out


def roll(a, shift):
    flat, start = a.ravel(), -shift % max(a.size, 1)
    return concatenate(flat[start:], flat[:start]).reshape(a.shape)


def concatenate(a, b):
    """Along the first axis."""
    if a.shape[1:] != b.shape[1:]:
        raise ValueError("the arrays of np.concatenate differ in an axis after the first")
    out = np.empty((len(a) + len(b), *a.shape[1:]), np.result_type(a.dtype, b.dtype))
    out[: len(a)] = a
    out[len(a) :] = b
    return out


def diff(a):
    return a[..., 1:] - a[..., :-1]


def flatnonzero(a):
    out, count = np.empty(count_nonzero(a), np.int64), 0
    for i, value in enumerate(a.ravel()):
        if value != 0:
            out[count] = i
            count += 1
    return out


def indices_along(places, span, size):
    """Along an axis of that `size`, whose neighbours are `span` elements apart."""
    return places // span % size


def take(a, indices):
    """`a[indices]`, for integers."""
    places = indices.ravel()
    out = np.empty((len(places), *a.shape[1:]), a.dtype)
    for i in range(len(places)):
        out[i] = a[places[i]]
    if indices.ndim == 1:
        return out
    return out.reshape((*indices.shape, *a.shape[1:]))


def select(a, mask):
    """`a[mask]`."""
    if a.shape[: mask.ndim] != mask.shape:
        raise IndexError("the mask does not have the shape of the array")
    if mask.ndim == 1:
        return take(a, flatnonzero(mask))
    return take(a.ravel().reshape((mask.size, *a.shape[mask.ndim :])), flatnonzero(mask))


def dot(a, b):
    """Of vectors and matrices."""
    if a.shape[-1] != b.shape[0]:
        raise ValueError(f"the shapes of a product differ: an axis has {a.shape[-1]} against {b.shape[0]}")
    out = np.zeros((*a.shape[:-1], *b.shape[1:]), np.result_type(a.dtype, b.dtype))
    if a.ndim == 1:
        for k in range(len(a)):
            for j in range(len(out)):
                out[j] += a[k] * b[k, j]
    elif b.ndim == 1:
        for i in range(len(out)):
            for k in range(a.shape[1]):
                out[i] += a[i, k] * b[k]
    else:
        for i in range(out.shape[0]):
            for j in range(out.shape[1]):
                for k in range(a.shape[1]):
                    out[i, j] += a[i, k] * b[k, j]
    return out


def outer(a, b):
    return a.ravel()[:, None] * b.ravel()


def cross(a, b):
    """Along the last axis."""
    u, v = np.asarray(a), np.asarray(b)
    if u.shape[-1] != 3 or v.shape[-1] != 3:
        raise ValueError("np.cross takes vectors of three elements")
    out = np.empty_like(u * v)
    out[..., 0] = u[..., 1] * v[..., 2] - u[..., 2] * v[..., 1]
    out[..., 1] = u[..., 2] * v[..., 0] - u[..., 0] * v[..., 2]
    out[..., 2] = u[..., 0] * v[..., 1] - u[..., 1] * v[..., 0]
    return out


def trace(a):
    if a.ndim != 2:
        raise ValueError("np.trace takes a matrix")
    total = a[:0].sum()
    for i in range(min(a.shape)):
        total += a[i, i]
    return total


def eye(n):
    out = np.zeros((n, n))
    for i in range(n):
        out[i, i] = 1
    return out


def linspace(start, stop, num=50):
    out = np.arange(num) * (float(stop - start) / max(num - 1, 1)) + start
    if num > 1:
        out[num - 1] = stop
    return out


def argsort(a):
    """A merge sort, so equal elements keep their order."""
    n, width = len(a), 1
    order, merged = np.arange(n), np.empty(n, np.int64)
    while width < n:
        for start in range(0, n, 2 * width):
            middle, stop = min(start + width, n), min(start + 2 * width, n)
            left, right = start, middle
            for i in range(start, stop):
                if left == middle or (right < stop and precedes(a[order[right]], a[order[left]])):
                    merged[i] = order[right]
                    right += 1
                else:
                    merged[i] = order[left]
                    left += 1
        order[:] = merged
        width *= 2
    return order


def sort(a):
    return take(a, argsort(a))


def unique(a):
    ordered, count = sort(a.ravel()), 0
    for value in ordered:
        if count == 0 or precedes(ordered[count - 1], value):
            ordered[count] = value
            count += 1
    return ordered[:count]


def median(a):
    ordered, result = sort(a.ravel()), np.nan
    n = len(ordered)
    if n > 0 and not np.isnan(ordered[n - 1]):
        result = (float(ordered[(n - 1) // 2]) + ordered[n // 2]) / 2
    return result


def searchsorted(a, v):
    low, high = 0, len(a)
    while low < high:
        middle = (low + high) // 2
        if precedes(a[middle], v):
            low = middle + 1
        else:
            high = middle
    return low


def gcd(a, b):
    while b != 0:
        a, b = b, a % b
    return abs(a)


def power(base, exponent):
    """Of integers."""
    if exponent < 0:
        raise ValueError("an integer has no negative power: make the base a float")
    result = 1
    while exponent > 0:
        if exponent & 1:
            result *= base
        base *= base
        exponent >>= 1
    return result
