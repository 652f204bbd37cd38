# cython: boundscheck=False, wraparound=False, auto_pickle=False
"""Binning and tree evaluation: this builds and checks what the kernels of ``_fasteval.h`` run on."""

from cpython.buffer cimport PyBUF_RECORDS, PyBUF_RECORDS_RO, PyBuffer_Release, PyObject_GetBuffer
from libc.math cimport INFINITY, NAN
from libc.stddef cimport ptrdiff_t
from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t, uintptr_t

import numpy as np

from slimboost.errors import ModelError


cdef extern from "_fasteval.h" nogil:
    enum: BLOCK, PAGE, FIRST_SET, CONSTANTS, CATEGORIES, SET_PLANES

    ctypedef struct Cuts:
        int32_t start, depth, categorical, zero_is_missing
    ctypedef struct Bins:
        const Cuts *columns
        const double *tables
        double missing, zero_band
        int n_columns, narrows, truncates
    ctypedef struct Matrix:
        char *data
        ptrdiff_t n_rows, row_stride, column_stride
        char type
    ctypedef struct Input:
        Matrix matrix
        const Bins *bins
        const int32_t *source
    ctypedef struct Plane:
        pass
    ctypedef struct Node:
        int32_t plane, test
        int32_t child[2]
    ctypedef struct Step:
        int32_t plane, test, n_pages, left, right, out
    ctypedef struct Tree:
        int32_t root, first_leaf, n_leaves, output, first_step, end_step, low, high, walked
    ctypedef struct Plan:
        Tree *trees
        Node *nodes
        Step *steps
        const Plane *planes
        const uint8_t *sets
        int32_t *leaf_order
        const double *bias
        const double *values
        const double *values_by_output
        ptrdiff_t n_leaves, n_slots
        int oblivious, n_trees, n_planes, n_outputs, width, most_leaves
    ctypedef struct Kernels:
        const char *name
        int (*encode)(const Input *, Matrix) noexcept nogil
        int (*leaves)(const Plan *, const Input *, Matrix) noexcept nogil
        int (*scores)(const Plan *, const Input *, double *) noexcept nogil

    const Kernels *usable_kernels(int k)


ctypedef fused leaf_t:
    uint8_t
    uint16_t
    uint32_t

ctypedef fused value_t:
    float
    double

cdef enum:
    PADDING = 128  # doubles that a look-up in registers may read past a table's end
    MOST_STEPS = 2048  # a tree that would cost more than this is walked instead

cdef const Kernels *kernels
cdef object empty = np.empty, ndarray = np.ndarray

#: The header's constants, for the Python code that lays out its data.
FORMAT = dict(BLOCK=BLOCK, PAGE=PAGE, FIRST_SET=FIRST_SET, CATEGORIES=CATEGORIES, SET_PLANES=SET_PLANES)


def targets():
    """The instruction sets that this processor can run, slowest first."""
    names = []
    while usable_kernels(len(names)):
        names.append(usable_kernels(len(names)).name.decode())
    return names


def use_target(name):
    """Run these kernels from now on. They all give the same results."""
    global kernels
    kernels = usable_kernels(targets().index(name))


use_target(targets().pop())


cdef Matrix as_matrix(array, bytes types, Py_ssize_t *n_columns, int flags):
    """A view that lasts as long as the NumPy array. Its type is 0 if the array is unsuitable."""
    cdef Py_buffer view
    cdef Matrix matrix = Matrix(NULL, 0, 0, 0, 0)
    PyObject_GetBuffer(array, &view, flags)
    # Misaligned and byte-swapped arrays have a prefix in their format.
    if view.ndim == 2 and view.format[1] == 0 and view.format[0] in types:
        matrix = Matrix(
            <char *>view.buf, view.shape[0], view.strides[0], view.strides[1], view.format[0]
        )
        n_columns[0] = view.shape[1]
    PyBuffer_Release(&view)
    return matrix


cdef Matrix require(array, bytes types, Py_ssize_t least_columns, int flags=PyBUF_RECORDS_RO):
    cdef Py_ssize_t n_columns = 0
    cdef Matrix matrix = as_matrix(array, types, &n_columns, flags)
    if not matrix.type or n_columns < least_columns:
        raise ValueError(
            f"Expected a matrix of type {' or '.join(types.decode())} with at least "
            f"{least_columns} columns, not {array.dtype} of shape {array.shape}."
        )
    return matrix


cdef void *address(array) except? NULL:
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, 0)
    PyBuffer_Release(&view)
    return view.buf


cdef void *hold(list arrays, array, dtype) except? NULL:
    """The address of the array's items, as this type, for as long as the list lives."""
    array = np.require(array, dtype, "CA")
    arrays.append(array)
    return address(array)


cdef class Binner:
    """A schema's cuts as search trees."""

    cdef Bins bins
    cdef list arrays

    def __init__(self, schema):
        cdef const double[::1] cuts
        cdef Py_ssize_t k, i, level, rank
        rules, columns = schema.conventions, schema.columns
        depths = [len(column.cuts).bit_length() for column in columns]
        if max(depths, default=0) > 16:
            raise ModelError("A feature has more than 65,534 thresholds or categories.")
        sizes = [(1 + column.categorical) << depth for column, depth in zip(columns, depths)]
        starts = np.cumsum([0, *sizes])
        self.arrays = []
        cdef Cuts *entries = <Cuts *>hold(self.arrays, np.zeros((len(columns), 4)), np.int32)
        cdef double *tables = <double *>hold(self.arrays, np.zeros(starts[len(sizes)] + PADDING), float)
        cdef double *table
        cdef Cuts entry
        for k, column in enumerate(columns):
            entry = Cuts(starts[k], depths[k], column.categorical, column.zero_is_missing)
            entries[k] = entry
            cuts, table = np.require(column.cuts, float, "CA"), tables + entry.start
            for level in range(entry.depth):
                for i in range(1 << level):
                    rank = ((2 * i + 1) << (entry.depth - level - 1)) - 1
                    table[(1 << level) + i] = cuts[rank] if rank < len(cuts) else INFINITY
            if entry.categorical:
                for rank in range(1 << entry.depth):
                    table[(1 << entry.depth) + rank] = cuts[rank] if rank < len(cuts) else NAN
        cdef bint narrows = rules.precision == "float32"
        cdef double missing = rules.missing
        self.bins = Bins(
            entries, tables, <float>missing if narrows else missing, rules.zero_band,
            len(columns), narrows, bool(rules.truncates_negative_codes),
        )

    cdef Input input(self, values, const int32_t[::1] source):
        cdef Py_ssize_t k, widest = 0
        if len(source) != self.bins.n_columns:
            raise ValueError("Expected a source for each column.")
        for k in range(len(source)):
            widest = max(widest, source[k] + 1)
        return Input(require(values, b"fd", widest), &self.bins, &source[0])

    def encode(self, values, source, codes_out):
        """Bin ``values[:, source[k]]`` into ``codes_out[:, k]``, unless the source is negative."""
        cdef Input input = self.input(values, source)
        cdef Matrix out = require(codes_out, b"BH", self.bins.n_columns, PyBUF_RECORDS)
        if out.n_rows != input.matrix.n_rows:
            raise ValueError("Expected a row of codes for each row of values.")
        with nogil:
            kernels.encode(&input, out)


cdef class Program:
    """A forest as steps over planes, from the arrays of a ``layout.Layout``."""

    cdef Plan plan
    cdef list arrays
    cdef const int32_t *n_pages
    cdef Py_ssize_t n_columns
    cdef int32_t n_steps, n_numbered

    def __init__(self, forest, layout):
        cdef Plan *plan = &self.plan
        cdef list arrays = []
        n_leaves = np.diff(forest.leaf_offset)
        self.arrays, self.n_columns = arrays, layout.n_columns
        self.n_pages = <int32_t *>hold(arrays, layout.n_pages, np.int32)
        plan.oblivious, plan.n_trees = forest.oblivious, forest.n_trees
        plan.n_outputs, plan.width = forest.n_outputs, forest.leaf_width
        plan.n_leaves, plan.most_leaves = forest.n_leaves, n_leaves.max(initial=1)
        plan.n_planes, plan.n_slots = len(layout.planes), CONSTANTS + layout.n_plane_slots + 1
        plan.planes = <Plane *>hold(arrays, layout.planes, np.int32)
        plan.nodes = <Node *>hold(arrays, layout.nodes, np.int32)
        plan.sets = <uint8_t *>hold(arrays, layout.sets, np.uint8)
        plan.bias = <double *>hold(arrays, forest.bias, float)
        by_output = np.concatenate([forest.values.T.ravel(), np.zeros(PADDING)])
        plan.values_by_output = plan.values = <double *>hold(arrays, by_output, float)
        if plan.width > 1:
            plan.values = <double *>hold(arrays, forest.values, float)
        # Room for a second step at every node; pages that no step reaches are never touched.
        plan.steps = <Step *>hold(arrays, empty(2 * len(layout.nodes) * sizeof(Step), "u1"), "u1")
        plan.trees = <Tree *>hold(arrays, np.zeros(plan.n_trees * sizeof(Tree), "u1"), "u1")
        plan.leaf_order = <int32_t *>hold(arrays, empty(plan.n_leaves, np.int32), np.int32)
        self.add_trees(
            *[np.require(a, np.int64, "CA")
              for a in (forest.node_offset, forest.leaf_offset, forest.output)]
        )

    def add_trees(
        self, const int64_t[::1] node_offset, const int64_t[::1] leaf_offset,
        const int64_t[::1] output,
    ):
        cdef int32_t t, node, free = self.plan.n_slots - 1
        cdef int64_t cost
        cdef Tree *tree
        for t in range(self.plan.n_trees):
            tree = self.plan.trees + t
            tree.first_leaf, tree.n_leaves = leaf_offset[t], leaf_offset[t + 1] - leaf_offset[t]
            tree.root = node_offset[t] if tree.n_leaves > 1 else ~tree.first_leaf
            tree.output, tree.first_step = output[t], self.n_steps
            if self.plan.oblivious:
                tree.low = free * BLOCK
                for node in range(node_offset[t], node_offset[t + 1]):
                    self.add_step(node, 0, 0, 0)
            else:
                cost = 0
                for node in range(node_offset[t], node_offset[t + 1]):
                    cost += 1 + self.n_pages[node] // 2
                tree.walked = cost > MOST_STEPS
                if not tree.walked:
                    self.n_numbered = 0
                    tree.low = self.add_subtree(tree, tree.root, 0, free) * BLOCK
                if not tree.walked and tree.n_leaves > 256:
                    self.n_numbered = 0
                    tree.high = self.add_subtree(tree, tree.root, 8, free + 1) * BLOCK
            tree.end_step = self.n_steps

    cdef int32_t add_subtree(self, Tree *tree, int32_t node, int shift, int32_t free) noexcept:
        """Add the steps that find one byte of the leaf number, and return the slot that has it."""
        cdef int32_t leaf, left, right
        if node < 0:
            leaf = ~node - tree.first_leaf
            if tree.n_leaves > 256:
                # Numbered from left to right, most subtrees share a high byte and need no step.
                self.plan.leaf_order[tree.first_leaf + self.n_numbered] = leaf
                leaf = self.n_numbered
                self.n_numbered += 1
            return (leaf >> shift) & 255
        left = self.add_subtree(tree, self.plan.nodes[node].child[0], shift, free)
        right = self.add_subtree(tree, self.plan.nodes[node].child[1], shift, free + (left == free))
        if left == right:
            return left
        self.add_step(node, left, right, free)
        self.plan.n_slots = max(self.plan.n_slots, free + 1)
        return free

    cdef void add_step(self, int32_t node, int32_t left, int32_t right, int32_t out) noexcept:
        self.plan.steps[self.n_steps] = Step(
            (CONSTANTS + self.plan.nodes[node].plane) * BLOCK, self.plan.nodes[node].test,
            self.n_pages[node], left * BLOCK, right * BLOCK, out * BLOCK,
        )
        self.n_steps += 1

    cdef Input input(self, codes):
        return Input(require(codes, b"BH", self.n_columns), NULL, NULL)

    cdef run(self, Input input, double *out):
        cdef int status
        with nogil:
            status = kernels.scores(&self.plan, &input, out)
        if status:
            raise MemoryError

    def scores(self, rows, double[:, ::1] out, Binner binner=None, source=None):
        """The raw scores of rows of codes or, with a binner and its sources, of values."""
        cdef Input input = self.input(rows) if binner is None else binner.input(rows, source)
        if (out.shape[0], out.shape[1]) != (input.matrix.n_rows, self.plan.n_outputs):
            raise ValueError("Expected room for each row's scores.")
        self.run(input, &out[0, 0])

    def leaves(self, codes, leaves_out):
        """Fill ``leaves_out``, whose rows are trees and are contiguous."""
        cdef Input input = self.input(codes)
        cdef Matrix out = require(leaves_out, b"BHI", input.matrix.n_rows, PyBUF_RECORDS)
        cdef int status
        if out.n_rows != self.plan.n_trees:
            raise ValueError("Expected a row of leaves for each tree.")
        with nogil:
            status = kernels.leaves(&self.plan, &input, out)
        if status:
            raise MemoryError

    def values(self, const leaf_t[:, ::1] leaves, value_t[:, :, ::1] out):
        """``out[row, tree]`` becomes the value of the leaf that ``self.leaves`` found."""
        cdef Py_ssize_t first, row, t, k, leaf, width = self.plan.width
        with nogil:
            # A few trees at a time, so that their leaves and values stay in the cache.
            for first in range(0, self.plan.n_trees, 32):
                for row in range(out.shape[0]):
                    for t in range(first, min(first + 32, self.plan.n_trees)):
                        leaf = self.plan.trees[t].first_leaf + leaves[t, row]
                        if width == 1:
                            out[row, t, 0] = <value_t>self.plan.values[leaf]
                        else:
                            for k in range(width):
                                out[row, t, k] = <value_t>self.plan.values[leaf * width + k]


cdef class Shortcut:
    """Scores a small float array in one call, since for one row the call is most of the cost."""

    cdef Program program
    cdef Binner binner
    cdef const int32_t[::1] source
    cdef Py_ssize_t n_features, most_rows

    def __init__(self, Program program, Binner binner, source, n_features, most_rows):
        self.program, self.binner, self.source = program, binner, source
        self.n_features, self.most_rows = n_features, most_rows

    def scores(self, X):
        """Raw scores in the shape that users get; None if ``X`` needs more care than this."""
        cdef Py_ssize_t n_columns = -1, n_outputs = self.program.plan.n_outputs
        if type(X) is not ndarray or X.dtype.kind != "f":
            return None
        cdef Matrix matrix = as_matrix(X, b"fd", &n_columns, PyBUF_RECORDS_RO)
        if n_columns != self.n_features or matrix.n_rows > self.most_rows:
            return None
        out = empty(matrix.n_rows) if n_outputs == 1 else empty((matrix.n_rows, n_outputs))
        self.program.run(Input(matrix, &self.binner.bins, &self.source[0]), <double *>address(out))
        return out
