# cython: boundscheck=False, wraparound=False, cdivision=True, initializedcheck=False
"""What an ordinary tree's splits gain, and the tree without some of them."""

from libc.stdint cimport int32_t, uint8_t

import numpy as np


def split_gains(const int32_t[::1] left, const int32_t[::1] right, values, mass):
    """How much each split lowers the squared error, and the most that any split below it does.

    `values` and `mass` are (n_leaves, width). "Below" includes the split itself.
    """
    cdef Py_ssize_t node, k, a, b, n_nodes = left.shape[0]
    above = np.zeros((n_nodes, values.shape[1]))
    cdef double[:, ::1] mean = np.concatenate([above, values])
    cdef double[:, ::1] total = np.concatenate([above, mass])
    gains = np.zeros((2, 2 * n_nodes + 1))
    cdef double[::1] gain = gains[0], best = gains[1]
    cdef double share, gap
    for node in range(n_nodes - 1, -1, -1):
        a = left[node] if left[node] >= 0 else n_nodes + ~left[node]
        b = right[node] if right[node] >= 0 else n_nodes + ~right[node]
        for k in range(mean.shape[1]):
            total[node, k] = total[a, k] + total[b, k]
            share = total[a, k] / total[node, k] if total[node, k] > 0 else 0.5
            gap = mean[a, k] - mean[b, k]
            mean[node, k] = mean[b, k] + share * gap
            gain[node] += gap * gap * share * total[b, k]
        best[node] = max(gain[node], best[a], best[b])
    return gains[0, :n_nodes], gains[1, :n_nodes]


def keep_nodes(const int32_t[::1] left, const int32_t[::1] right, const uint8_t[::1] kept):
    """The children of the kept nodes, renumbered, and the new leaf of each old leaf.

    A kept node's parent is kept too.
    """
    cdef Py_ssize_t node, side, n_nodes = left.shape[0]
    cdef int child, target, n_leaves = 0
    cdef int32_t[::1] renamed = np.cumsum(kept, dtype=np.int32) - 1
    cdef int32_t[::1] merged_into = np.zeros(n_nodes, np.int32)
    children = np.zeros((2, np.count_nonzero(kept)), np.int32)
    leaves = np.zeros(n_nodes + 1, np.int32)
    cdef int32_t[:, ::1] new_child = children
    cdef int32_t[::1] new_leaf = leaves
    for node in range(n_nodes):
        for side in range(2):
            child = right[node] if side else left[node]
            target = merged_into[node]
            if kept[node] and child >= 0 and kept[child]:
                new_child[side, renamed[node]] = renamed[child]
            elif kept[node]:
                target, n_leaves = n_leaves, n_leaves + 1
                new_child[side, renamed[node]] = ~target
            if child >= 0:
                merged_into[child] = target
            else:
                new_leaf[~child] = target
    return children[0], children[1], leaves
