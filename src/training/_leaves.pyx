# cython: boundscheck=False, wraparound=False, cdivision=True, initializedcheck=False
"""Sums over a tree's leaves, and adding its values to rows."""

from libc.stdint cimport uint8_t, uint16_t

import numpy as np

ctypedef fused leaf_t:
    uint8_t
    uint16_t


def leaf_sums(const leaf_t[::1] leaf, Py_ssize_t n_leaves, const float[:, ::1] weight,
              const float[:, ::1] factor=None):
    """Each leaf's sum of `weight`, or of `weight * factor`: (n_leaves, width)."""
    cdef Py_ssize_t i, k, n = weight.shape[0], width = weight.shape[1]
    # Neighbouring rows often share a leaf; four copies keep them from waiting on each other.
    copies = np.zeros((n_leaves, 4, width))
    cdef double[:, :, ::1] view = copies
    cdef double* sums = &view[0, 0, 0]
    cdef const float* w = &weight[0, 0]
    cdef const float* f = NULL
    if factor is not None:
        f = &factor[0, 0]
    with nogil:
        if width == 1:
            for i in range(n):
                sums[4 * leaf[i] + (i & 3)] += w[i] * f[i] if f else w[i]
        else:
            for i in range(n):
                for k in range(width):
                    sums[4 * leaf[i] * width + k] += (
                        w[i * width + k] * f[i * width + k] if f else w[i * width + k])
    return copies.sum(axis=1)


def add_values(const leaf_t[::1] leaf, const float[:, ::1] values, float[:, ::1] out):
    """Add each row's leaf value to `out`."""
    cdef Py_ssize_t i, k, n = out.shape[0], width = out.shape[1]
    cdef const float* v = &values[0, 0]
    cdef float* o = &out[0, 0]
    with nogil:
        if width == 1:
            for i in range(n):
                o[i] += v[leaf[i]]
        else:
            for i in range(n):
                for k in range(width):
                    o[i * width + k] += v[leaf[i] * width + k]
