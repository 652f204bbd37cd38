/* From leaves to raw scores. */

#if LANES == 64
/* Adds one small tree's leaves, looked up in registers. */
FEATURES INLINE void F(add_narrow)(const double *restrict values, int n_leaves,
                                   const uint8_t *restrict leaves, double *restrict sums) {
#define ADD_IF_WITHIN(N)                                                               \
    if (n_leaves <= N) {                                                               \
        _Pragma("GCC unroll 4") for (int r = 0; r < BLOCK; r += 8) {                   \
            __m512i leaf = _mm512_cvtepu8_epi64(_mm_loadl_epi64((const void *)(leaves + r))); \
            *(Doubles *)(sums + r) += look_up_##N(values, leaf);                       \
        }                                                                              \
        return;                                                                        \
    }
    ADD_IF_WITHIN(16) ADD_IF_WITHIN(32) ADD_IF_WITHIN(64)
}
#endif

/* Adds the scalar leaves of `count` trees, with one load and store of each row's sum. */
FEATURES INLINE void F(add_wide)(const Plan *plan, const Tree *trees, int count,
                                 int32_t (*leaves)[BLOCK], int n, double *restrict sums) {
    const double *values[TOGETHER];
    for (int t = 0; t < count; t++) values[t] = plan->values + trees[t].first_leaf;
    for (ptrdiff_t r = 0; r < n; r++) {
        double sum = sums[r];
        for (int t = 0; t < count; t++) sum += values[t][leaves[t][r]];
        sums[r] = sum;
        __asm__("");  /* or the compiler would use gathers, which are slower */
    }
}

/* The same for `size` outputs of vector leaves, which are `stride` apart. */
FEATURES INLINE void F(add_outputs)(const double **values, int count, const void *leaves,
                                    int narrow, size_t n, size_t size, size_t stride,
                                    double *restrict sums) {
    for (size_t r = 0; r < n; r++, sums += stride) {
        double sum[8];
        for (size_t j = 0; j < size; j++) sum[j] = sums[j];
        for (int t = 0; t < count; t++) {
            size_t at = stride * (narrow ? ((const uint8_t *)leaves)[t * BLOCK + r]
                                         : ((const int32_t *)leaves)[t * BLOCK + r]);
            __asm__("" : "+r"(at));  /* or the compiler would work it out for each vector */
            for (size_t j = 0; j < size; j++) sum[j] += values[t][at + j];
        }
        for (size_t j = 0; j < size; j++) sums[j] = sum[j];
    }
}

FEATURES INLINE void F(add_vectors)(const Plan *plan, const Tree *trees, int count,
                                    const void *leaves, int narrow, int n, double *sums) {
    const size_t stride = plan->padded_width;
    for (size_t k = 0; k < stride; k += 8) {
        const double *values[TOGETHER];
        for (int t = 0; t < count; t++) values[t] = plan->values + trees[t].first_leaf * stride + k;
        if (stride == 2) F(add_outputs)(values, count, leaves, narrow, n, 2, 2, sums);
        else if (stride == 4) F(add_outputs)(values, count, leaves, narrow, n, 4, 4, sums);
        else if (stride == 6) F(add_outputs)(values, count, leaves, narrow, n, 6, 6, sums);
        else F(add_outputs)(values, count, leaves, narrow, n, 8, stride, sums + k);
    }
}

/* `add_wide` for leaves that a byte numbers. Loads are the limit, so one serves four rows. */
FEATURES INLINE void F(add_bytes)(const Plan *plan, const Tree *trees, int count,
                                  uint8_t (*leaves)[BLOCK], int n, double *restrict sums) {
    typedef double Pair __attribute__((vector_size(16), may_alias));
    const double *values[TOGETHER];
    for (int t = 0; t < count; t++) values[t] = plan->values + trees[t].first_leaf;
    for (ptrdiff_t r = 0; r < n; r += 4) {
        Pair *pairs = (Pair *)(sums + r), low = pairs[0], high = pairs[1];
        for (int t = 0; t < count; t++) {
            const uint8_t *at = leaves[t] + r;
            uint32_t four = at[0] | at[1] << 8 | at[2] << 16 | (uint32_t)at[3] << 24;
            __asm__("" : "+r"(four));  /* or the compiler would load each byte again */
            low += (Pair){values[t][four & 255], values[t][four >> 8 & 255]};
            high += (Pair){values[t][four >> 16 & 255], values[t][four >> 24]};
        }
        pairs[0] = low, pairs[1] = high;
    }
}

/* Bit t of `in_narrow` says which of the two arrays holds the leaves of tree t. */
FEATURES INLINE void F(add_leaves)(const Plan *plan, const Tree *trees, int count, int in_narrow,
                                   uint8_t (*narrow)[BLOCK], int32_t (*wide)[BLOCK], int n,
                                   double *restrict sums) {
    if (in_narrow == (1 << count) - 1) {
        if (plan->width == 1) return F(add_bytes)(plan, trees, count, narrow, n, sums);
        return F(add_vectors)(plan, trees, count, narrow, 1, n, sums);
    }
    for (int t = 0; t < count; t++)
        for (int r = 0; in_narrow >> t & 1 && r < BLOCK; r++) wide[t][r] = narrow[t][r];
    if (plan->width == 1) F(add_wide)(plan, trees, count, wide, n, sums);
    else F(add_vectors)(plan, trees, count, wide, 0, n, sums);
}

/* Sums are by output for scalar leaves, and by row for vector leaves. */
FEATURES static void F(add_trees)(const Plan *plan, const Tree *tree, const Tree *end,
                                  const int8_t *planes, int n, double *sums) {
    uint8_t narrow[TOGETHER][BLOCK] BLOCK_ALIGNED;
    int32_t wide[TOGETHER][BLOCK] BLOCK_ALIGNED;
    int waiting = 0, in_narrow = 0;  /* the latest trees, all of one output, wait to be added */
    for (; tree < end; tree++) {
        double *sum = sums + tree->output * BLOCK;
        if (F(find_leaves)(plan, tree, planes, n, narrow[waiting], wide[waiting])) {
#if LANES == 64
            if (plan->width == 1 && tree->n_leaves <= 64 && !waiting) {
                F(add_narrow)(plan->values + tree->first_leaf, tree->n_leaves, narrow[0], sum);
                continue;
            }
#endif
            in_narrow |= 1 << waiting;
        }
        if (++waiting == TOGETHER) {
            F(add_leaves)(plan, tree + 1 - TOGETHER, TOGETHER, in_narrow, narrow, wide, n, sum);
            waiting = in_narrow = 0;
        } else if (tree + 1 == end || tree[1].output != tree->output) {
            for (int t = 0; t < waiting; t++)
                F(add_leaves)(plan, tree + 1 - waiting + t, 1, in_narrow >> t & 1, narrow + t,
                              wide + t, n, sum);
            waiting = in_narrow = 0;
        }
    }
}

/* Scores `n` rows, whose blocks each have `size` bytes of `memory`. All blocks pass through a few
 * trees before the next few, since the leaves of all may not fit in the cache. */
FEATURES static void F(score_blocks)(const Plan *plan, const Input *input, ptrdiff_t row, int n,
                                     int8_t *memory, size_t size, double *out) {
    const size_t n_outputs = plan->n_outputs, by_row = plan->padded_width;
    const size_t by_output = plan->width == 1 ? BLOCK : 1;
#define EACH_BLOCK(action)                                                      \
    for (int first = 0; first < n; first += BLOCK) {                            \
        const size_t count = MIN(BLOCK, n - first);                             \
        int8_t *planes = memory + first / BLOCK * size;                         \
        double *sums = (double *)(planes + plan->plane_bytes * BLOCK);          \
        action;                                                                 \
    }
    EACH_BLOCK(
        F(fill_planes)(plan, input, row + first, count, planes);
        for (size_t k = 0; k < MAX(n_outputs, by_row); k++)
            for (size_t r = 0; r < BLOCK; r++)
                sums[k * by_output + r * by_row] = k < n_outputs ? plan->bias[k] : 0)
    const Tree *tree = plan->by_output, *last = tree + plan->n_trees;
    for (const Tree *end = tree; tree < last; tree = end) {
        for (size_t bytes = 0; end < last && (bytes < CACHED || (end - tree) % TOGETHER); end++)
            bytes += end->n_leaves * (8 * by_row + (plan->oblivious ? 0 : sizeof(Step)));
        EACH_BLOCK(F(add_trees)(plan, tree, end, planes, count, sums))
    }
    EACH_BLOCK(
        for (size_t k = 0; k < n_outputs; k++)
            for (size_t r = 0; r < count; r++)
                out[(first + r) * n_outputs + k] = sums[k * by_output + r * by_row])
}

/* With vector leaves, `sums` has room for whole vectors; lanes past the outputs are ignored. */
FEATURES static void F(score_row)(const Plan *plan, const Input *input, ptrdiff_t row,
                                  int8_t *planes, double *restrict sums, double *out) {
    const size_t width = plan->width, stride = plan->padded_width;
    F(fill_row_planes)(plan, input, row, planes);
    if (width > 1) memset(sums, 0, (width + 7) / 8 * 8 * sizeof *sums);
    memcpy(sums, plan->bias, plan->n_outputs * sizeof *sums);
    for (int first = 0; first < plan->n_trees; first += BLOCK) {
        const Tree *trees = plan->trees + first;
        const int count = MIN(BLOCK, plan->n_trees - first);
        int32_t at[BLOCK];
        if (SHUFFLES && plan->abreast) {
            uint8_t low[BLOCK] BLOCK_ALIGNED, high[BLOCK] BLOCK_ALIGNED;
            for (int t = 0; t < count; t += ABREAST)
                F(find_exits_abreast)(plan, (first + t) / ABREAST, planes, low + t, high + t);
            for (int t = 0; t < count; t++) at[t] = ~(trees[t].first_leaf + 256 * high[t] + low[t]);
        } else if (plan->oblivious) {
            for (int t = 0; t < count; t++) at[t] = ~oblivious_leaf(plan, trees + t, planes);
        } else {
            for (int t = 0; t < count; t++) at[t] = trees[t].root;
            walk(plan, planes, 1, at, count);
        }
        if (plan->n_outputs == 1) {
            double sum = *sums;
            for (int t = 0; t < count; t++) sum += plan->values[~at[t]];
            *sums = sum;
        } else if (width == 1) {
            for (int t = 0; t < count; t++) sums[trees[t].output] += plan->values[~at[t]];
        } else {
            for (size_t k = 0; k < width; k += LANES / 8) {
                Doubles sum = *(Doubles *)(sums + k);
                for (int t = 0; t < count; t++)
                    sum += *(const Doubles *)(plan->values + ~at[t] * stride + k);
                *(Doubles *)(sums + k) = sum;
            }
        }
    }
    memcpy(out, sums, plan->n_outputs * sizeof *out);
}

FEATURES static int F(scores)(const Plan *plan, const Input *input, double *out) {
    /* A block costs the same however few rows it holds: about as much as this many single rows. */
    const ptrdiff_t few = 2 * VECTORS + 8;
    const ptrdiff_t n_rows = input->matrix.n_rows, n_outputs = plan->n_outputs;
    /* A row's sums and planes, with a page to spare after them. */
    const size_t n_sums = plan->width == 1 ? n_outputs : (n_outputs + 7) / 8 * 8;
    const size_t row_size = n_sums * 8 + plan->plane_bytes + PAGE, size = row_size * BLOCK;
    const ptrdiff_t n_blocks = MIN((ptrdiff_t)(CACHED / size), n_rows / BLOCK) + 1;
    void *memory = allocate(n_rows > few ? n_blocks * size : row_size);
    if (!memory) return -1;
    double *start = aligned(memory);
    ptrdiff_t row = 0;
    const ptrdiff_t in_blocks = n_rows - (n_rows % BLOCK > few ? 0 : n_rows % BLOCK);
    for (int n; row < in_blocks; row += n) {
        n = MIN(n_blocks * BLOCK, in_blocks - row);
        F(score_blocks)(plan, input, row, n, (int8_t *)start, size, out + row * n_outputs);
    }
    for (; row < n_rows; row++)
        F(score_row)(plan, input, row, (int8_t *)(start + n_sums), start, out + row * n_outputs);
    free(memory);
    return 0;
}
