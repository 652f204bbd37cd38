/* The evaluator's data, and the code that handles one value or one row at a time.
 *
 * Every index in these structures was checked when _fasteval.pyx built them.
 */
#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define INLINE static inline __attribute__((always_inline))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define MIN(a, b) ((a) < (b) ? (a) : (b))

enum {
    BLOCK = 256,      /* rows that are evaluated together */
    PAGE = 16,        /* bytes of a category bit set that one byte shuffle can search */
    FIRST_SET = 128,  /* a test below this is a threshold; any other is a bit set's position */
    ABREAST = 64,     /* trees that are evaluated together for a single row */
    TOGETHER = 4,     /* trees whose leaves are added in one pass over a block */
    MOST_EXITS = 256, /* as many as a byte can number */
};

/* One column's cuts. With size = 1 << depth, tables[start + 1 : start + size] is a search tree
 * in breadth-first order, padded with infinity. Categories follow it again, in sorted order. */
typedef struct { int32_t start, depth, categorical, zero_is_missing; } Cuts;

typedef struct {
    const Cuts *columns;
    const double *tables;
    double missing, zero_band;
    int n_columns, narrows, truncates;
} Bins;

/* A strided matrix. `type` is a buffer format: 'f' or 'd' for values, 'B' or 'H' for codes. */
typedef struct { char *data; ptrdiff_t n_rows, row_stride, column_stride; char type; } Matrix;

/* Codes, or values with their `bins` and the matrix column that each code column reads. */
typedef struct { Matrix matrix; const Bins *bins; const int32_t *source; } Input;

/* A plane is one signed byte a row, made so that a numeric test is `plane > threshold`. It covers
 * the 255 bins above `base`, and puts missing values at one end. A categorical column has four
 * planes instead, which locate a code's bit in a set; codes above its `base` count as `base`. */
enum { MISSING_LEFT, MISSING_RIGHT, CATEGORIES };
enum { SET_BIT, SET_BYTE, SET_PAGE_LOW, SET_PAGE_HIGH, SET_PLANES };
typedef struct { int32_t column, kind, base, index; } Plane;

/* A child is a node's index in the whole forest, or the complement of a leaf's. */
typedef struct { int32_t plane, test, child[2]; } Node;

/* A node as `find_exits` and `find_bits` see it. `plane` is an offset in bytes. */
typedef struct { int32_t plane, test; uint16_t n_pages; uint8_t advance, jump; } Step;

/* A piece of a tree with at most MOST_EXITS exits, numbered from left to right. `last_exit` is the
 * leftmost one under its last step, and `first_leaf` counts the tree's leaves to its left. */
typedef struct { int32_t first_step, end_step, last_exit, first_leaf; } Part;

/* A small or oblivious tree is one part. In a larger one, exit k of the first part leads to part
 * k + 1. One too large for steps to pay has no parts, and is walked row by row. */
typedef struct { int32_t root, first_leaf, n_leaves, output, first_part, n_parts; } Tree;

/* One step of each of ABREAST small trees. For an oblivious tree, `jump` is the level's bit. */
typedef struct { uint8_t plane[ABREAST], test[ABREAST], advance[ABREAST], jump[ABREAST]; } Steps;

/* The kernels number each tree's leaves from left to right, unless it is oblivious or walked. */
typedef struct {
    Tree *trees;
    Node *nodes;
    Part *parts;
    Step *steps;
    const Plane *planes;
    const uint8_t *sets;
    const Steps *abreast;         /* NULL unless every tree is one part with numeric tests */
    const int32_t *abreast_start; /* where each group of trees starts among those */
    const double *bias;
    /* These are in the kernels' order of leaves, and may be read a little past their end. */
    const double *values;         /* (n_leaves, padded_width) */
    const int32_t *leaf_index;    /* the forest's own number for the leaf, within its tree */
    const uint8_t *leaf_byte;     /* likewise, for trees of one part */
    ptrdiff_t plane_bytes;        /* for one row */
    int oblivious, n_trees, n_planes, n_outputs, width, padded_width;
} Plan;

/* ---- One value, one row ---- */

INLINE double read_value(const char *cell, char type) {
    return type == 'f' ? *(const float *)cell : *(const double *)cell;
}

INLINE uint16_t read_code(const char *cell, char type) {
    return type == 'B' ? *(const uint8_t *)cell : *(const uint16_t *)cell;
}

/* The value that the source library would compare, or NaN if it counts as missing. */
INLINE double as_compared(const Bins bins, const Cuts cuts, double x) {
    double zero = cuts.zero_is_missing ? NAN : 0;
    x = bins.narrows ? (float)x : x;
    x = x == bins.missing ? NAN : x;
    return fabs(x) <= bins.zero_band ? zero : x;
}

/* A category's code, given how many listed categories lie below `trunc(x)`. */
INLINE uint16_t category_code(const Bins bins, const Cuts cuts, double x, int rank) {
    int listed = bins.tables[cuts.start + (1 << cuts.depth) + rank] == trunc(x);
    listed &= bins.truncates | (x >= 0) | (x <= -1);
    return x != x ? 0 : listed ? 2 + rank : 1;
}

/* The code of one value. */
INLINE uint16_t code_of(const Bins bins, const Cuts cuts, double x) {
    const double *tree = bins.tables + cuts.start;
    x = as_compared(bins, cuts, x);
    double key = cuts.categorical ? trunc(x) : x;
    size_t at = 1, size = (size_t)1 << cuts.depth;
    for (int level = cuts.depth; level > 0; level--) at = 2 * at + (key > tree[at]);
    return cuts.categorical ? category_code(bins, cuts, x, at - size) : x != x ? 0 : 1 + at - size;
}

/* Planes are `n` bytes apart. */
INLINE void fill_plane(const Plane plane, const uint16_t *restrict codes, int8_t *restrict planes,
                       int n) {
    int8_t *out = planes + (ptrdiff_t)plane.index * n;
    const uint16_t base = plane.base;
    if (plane.kind == CATEGORIES) {
        for (int r = 0; r < n; r++) {
            uint16_t code = MIN(codes[r], base);
            out[SET_BIT * n + r] = (code & 1 ? 2 : 1) * (code & 2 ? 4 : 1) * (code & 4 ? 16 : 1);
            out[SET_BYTE * n + r] = code / 8 % PAGE;
            out[SET_PAGE_LOW * n + r] = code / 8 / PAGE;
            out[SET_PAGE_HIGH * n + r] = code / 8 / PAGE >> 8;
        }
        return;
    }
    const uint16_t missing = plane.kind == MISSING_RIGHT ? 255 : 0;
    for (int r = 0; r < n; r++) {
        uint16_t above = codes[r] - MIN(codes[r], base);
        out[r] = (codes[r] ? MIN(above, 255) : missing) - 128;
    }
}

INLINE int goes_right(const uint8_t *sets, const Node *node, const int8_t *planes, ptrdiff_t n) {
    const int8_t *cell = planes + node->plane * n;
    if (__builtin_expect(node->test < FIRST_SET, 1)) return *cell > node->test;
    int page = (uint8_t)cell[SET_PAGE_LOW * n] | cell[SET_PAGE_HIGH * n] << 8;
    return (sets[node->test + page * PAGE + cell[SET_BYTE * n]] & cell[SET_BIT * n]) != 0;
}

/* Move up to BLOCK cursors from their nodes to their leaves: one tree's rows if `n` is BLOCK, one
 * row's trees if it is 1. Each round moves those still under way, so no branch depends on a row. */
INLINE void walk(const Plan *plan, const int8_t *planes, int n, int32_t *restrict at, int count) {
    const Node *nodes = plan->nodes;
    const uint8_t *sets = plan->sets;
    struct { uint32_t node, i; } moving[BLOCK];
    size_t n_moving = 0;
    for (int i = 0; i < count; i++) {
        moving[n_moving].node = at[i], moving[n_moving].i = i;
        n_moving += at[i] >= 0;
    }
    while (n_moving) {
        size_t n_next = 0;
        _Pragma("GCC unroll 2") for (size_t k = 0; k < n_moving; k++) {
            const Node *node = nodes + moving[k].node;
            size_t i = moving[k].i;
            at[i] = node->child[goes_right(sets, node, planes + (n > 1 ? i : 0), n)];
            moving[n_next].node = at[i], moving[n_next].i = i;
            n_next += at[i] >= 0;
        }
        n_moving = n_next;
    }
}

INLINE int32_t oblivious_leaf(const Plan *plan, const Tree *tree, const int8_t *planes) {
    const Node *nodes = plan->nodes + tree->root;
    int32_t leaf = 0, depth = __builtin_ctz(tree->n_leaves);
    while (depth--) leaf = 2 * leaf + goes_right(plan->sets, nodes + depth, planes, 1);
    return tree->first_leaf + leaf;
}

static void fill_row_planes(const Plan *plan, const Input *input, ptrdiff_t row,
                            int8_t *restrict planes) {
    const Matrix matrix = input->matrix;
    const char *cells = matrix.data + row * matrix.row_stride;
    const Plane *p = plan->planes, *end = p + plan->n_planes;
    uint16_t code = 0;
    if (!input->bins) {
        for (; p < end; p++) {
            code = read_code(cells + p->column * matrix.column_stride, matrix.type);
            fill_plane(*p, &code, planes, 1);
        }
        return;
    }
    const Bins bins = *input->bins;
    const int32_t *source = input->source;
    for (int column = -1; p < end; column = p++->column) {
        if (p->column != column) {
            double x = read_value(cells + source[p->column] * matrix.column_stride, matrix.type);
            code = code_of(bins, bins.columns[p->column], x);
        }
        fill_plane(*p, &code, planes, 1);
    }
}
