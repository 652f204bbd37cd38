/* The block kernels. _fasteval.h includes this once for each TARGET, with the FEATURES that the
 * compiler may use and the LANES, or bytes, in a vector.
 *
 * Every target adds the same float64 leaves in the same order, so they agree bit for bit.
 * Intrinsics appear only for what C cannot say: a vector maximum, and look-ups in registers.
 */
#define F(name) NAMED(name, TARGET)
#if LANES > 16 || defined(__aarch64__)
#define SHUFFLES 1
#else
#define SHUFFLES 0
#endif
#define VECTORS (BLOCK / LANES)
#define EACH_VECTOR _Pragma("GCC unroll 16") for (int v = 0; v < VECTORS; v++)
#define Bytes F(Bytes)
#define Signed F(Signed)
#define Doubles F(Doubles)
typedef uint8_t Bytes __attribute__((vector_size(LANES), may_alias));
typedef int8_t Signed __attribute__((vector_size(LANES), may_alias));
typedef double Doubles __attribute__((vector_size(LANES), may_alias));

FEATURES INLINE Bytes F(larger)(Bytes a, Bytes b) {
#if LANES == 64
    return (Bytes)_mm512_max_epu8((__m512i)a, (__m512i)b);
#elif LANES == 32
    return (Bytes)_mm256_max_epu8((__m256i)a, (__m256i)b);
#elif defined(__x86_64__)
    return (Bytes)_mm_max_epu8((__m128i)a, (__m128i)b);
#elif defined(__aarch64__)
    return (Bytes)vmaxq_u8((uint8x16_t)a, (uint8x16_t)b);
#else
    return b ^ ((a ^ b) & (Bytes)(a > b));
#endif
}

/* page[index], for indexes below PAGE. */
FEATURES INLINE Bytes F(look_up_bytes)(const uint8_t *page, Bytes index) {
#if LANES == 64
    __m512i table = _mm512_broadcast_i32x4(_mm_loadu_si128((const __m128i *)page));
    return (Bytes)_mm512_shuffle_epi8(table, (__m512i)index);
#elif LANES == 32
    __m256i table = _mm256_broadcastsi128_si256(_mm_loadu_si128((const __m128i *)page));
    return (Bytes)_mm256_shuffle_epi8(table, (__m256i)index);
#elif defined(__aarch64__)
    return (Bytes)vqtbl1q_u8(vld1q_u8(page), (uint8x16_t)index);
#else
#define FOUR(k) page[index[k]], page[index[k + 1]], page[index[k + 2]], page[index[k + 3]]
    return (Bytes){FOUR(0), FOUR(4), FOUR(8), FOUR(12)};
#endif
}

/* table[index], for a table of `size` bytes. */
FEATURES INLINE Bytes F(translate)(const uint8_t *table, int size, Bytes index) {
#if SHUFFLES
    const Bytes within = index % PAGE, page = index - within;
    Bytes found = F(look_up_bytes)(table, within);
    for (int first = PAGE; first < size; first += PAGE)
        found ^= (Bytes)(page == (uint8_t)first) & (found ^ F(look_up_bytes)(table + first, within));
    return found;
#else
    return (void)size, F(look_up_bytes)(table, index);
#endif
}

#if LANES == 64
/* look_up_N(table, index) is table[index % N]. It reads all N entries. */
FEATURES INLINE __m512d look_up_16(const double *table, __m512i index) {
    return _mm512_permutex2var_pd(_mm512_loadu_pd(table), index, _mm512_loadu_pd(table + 8));
}
#define DEFINE_LOOK_UP(N, HALF)                                                        \
    FEATURES INLINE __m512d look_up_##N(const double *table, __m512i index) {          \
        __mmask8 upper = _mm512_test_epi64_mask(index, _mm512_set1_epi64(HALF));       \
        return _mm512_mask_blend_pd(upper, look_up_##HALF(table, index),               \
                                    look_up_##HALF(table + HALF, index));              \
    }
DEFINE_LOOK_UP(32, 16)
DEFINE_LOOK_UP(64, 32)
DEFINE_LOOK_UP(128, 64)
#endif

/* ---- Binning ---- */

/* How many cuts lie below each key. Several searches run abreast, to hide each one's latency. */
FEATURES static void F(rank)(const double *restrict tree, int depth, const double *restrict keys,
                             uint16_t *restrict ranks, int n) {
#if LANES == 64
    for (int r = 0; r < n; r += 64) {
        const __m512i one = _mm512_set1_epi64(1);
        __m512i at[8] = {one, one, one, one, one, one, one, one};
#define DESCEND(cut)                                                                         \
    for (int v = 0; v < 8; v++) {                                                            \
        __mmask8 above = _mm512_cmp_pd_mask(_mm512_load_pd(keys + r + 8 * v), cut, _CMP_GT_OQ); \
        __m512i left = _mm512_add_epi64(at[v], at[v]);                                       \
        at[v] = _mm512_mask_add_epi64(left, above, left, one);                               \
    }
        for (int level = 0; level < MIN(depth, 4); level++) DESCEND(look_up_16(tree, at[v]))
        if (depth > 4) DESCEND(look_up_16(tree + 16, at[v]))
        if (depth > 5) DESCEND(look_up_32(tree + 32, at[v]))
        if (depth > 6) DESCEND(look_up_64(tree + 64, at[v]))
        if (depth > 7) DESCEND(look_up_128(tree + 128, at[v]))
        for (int level = 8; level < depth; level++) DESCEND(_mm512_i64gather_pd(at[v], tree, 8))
        for (int v = 0; v < 8; v++) {
            __m512i rank = _mm512_sub_epi64(at[v], _mm512_set1_epi64(1 << depth));
            _mm_store_si128((__m128i *)(ranks + r + 8 * v), _mm512_cvtepi64_epi16(rank));
        }
    }
#else
    for (int r = 0; r < n; r += 8) {
        size_t at[8] = {1, 1, 1, 1, 1, 1, 1, 1};
        for (int level = 0; level < depth; level++)
            for (int v = 0; v < 8; v++) at[v] = 2 * at[v] + (keys[r + v] > tree[at[v]]);
        for (int v = 0; v < 8; v++) ranks[r + v] = at[v] - (1 << depth);
    }
#endif
}

/* Unrolled, since the stride is known only at run time and so the compiler leaves the loop be. */
#define READ_COLUMN(out, type)                                       \
    if (stride == sizeof(type)) {                                    \
        for (int r = 0; r < n; r++) out[r] = ((const type *)cells)[r]; \
    } else {                                                         \
        _Pragma("GCC unroll 8")                                      \
        for (int r = 0; r < n; r++) out[r] = *(const type *)(cells + r * stride); \
    }

/* One column's codes for `n` rows from `row` on. The rest of the block is left as it was. */
FEATURES static void F(read_codes)(const Input *input, ptrdiff_t row, int n, int column,
                                   uint16_t *restrict codes) {
    if (n < 1 || n > BLOCK) __builtin_unreachable();
    const Matrix matrix = input->matrix;
    const ptrdiff_t stride = matrix.row_stride;
    const char *cells = matrix.data + row * stride;
    cells += (input->bins ? input->source[column] : column) * matrix.column_stride;
    if (!input->bins) {
        if (matrix.type == 'B') { READ_COLUMN(codes, uint8_t) } else { READ_COLUMN(codes, uint16_t) }
        return;
    }
    const Bins bins = *input->bins;
    const Cuts cuts = bins.columns[column];
    const int padded = (n + 63) / 64 * 64;
    double x[BLOCK] BLOCK_ALIGNED, whole[BLOCK] BLOCK_ALIGNED;
    if (matrix.type == 'f') { READ_COLUMN(x, float) } else { READ_COLUMN(x, double) }
    for (int r = n; r < padded; r++) x[r] = 0;
    for (int r = 0; r < padded; r++) x[r] = as_compared(bins, cuts, x[r]);
    if (cuts.categorical) {
        for (int r = 0; r < padded; r++) whole[r] = trunc(x[r]);
        F(rank)(bins.tables + cuts.start, cuts.depth, whole, codes, padded);
        for (int r = 0; r < n; r++) codes[r] = category_code(bins, cuts, x[r], codes[r]);
    } else {
        F(rank)(bins.tables + cuts.start, cuts.depth, x, codes, padded);
        for (int r = 0; r < padded; r++) codes[r] = x[r] != x[r] ? 0 : 1 + codes[r];
    }
}

FEATURES static int F(encode)(const Input *input, Matrix out) {
    uint16_t codes[BLOCK] BLOCK_ALIGNED;
    for (ptrdiff_t row = 0; row < out.n_rows; row += BLOCK) {
        const int n = MIN(BLOCK, out.n_rows - row);
        for (int column = 0; column < input->bins->n_columns; column++) {
            if (input->source[column] < 0) continue;
            F(read_codes)(input, row, n, column, codes);
            char *cell = out.data + row * out.row_stride + column * out.column_stride;
            for (int r = 0; r < n; r++, cell += out.row_stride) {
                if (out.type == 'B') *(uint8_t *)cell = codes[r];
                else *(uint16_t *)cell = codes[r];
            }
        }
    }
    return 0;
}

FEATURES static void F(fill_planes)(const Plan *plan, const Input *input, ptrdiff_t row, int n,
                                    int8_t *planes) {
    uint16_t codes[BLOCK] BLOCK_ALIGNED = {0};
    for (const Plane *p = plan->planes; p < plan->planes + plan->n_planes; p++) {
        if (p == plan->planes || p->column != p[-1].column)
            F(read_codes)(input, row, n, p->column, codes);
        fill_plane(*p, codes, planes, BLOCK);
    }
}

/* ---- Trees ---- */

/* All ones in the lanes whose category is in the set. */
FEATURES INLINE Bytes F(in_set)(const uint8_t *set, int n_pages, const Bytes *plane) {
    const Bytes byte = plane[SET_BYTE * VECTORS];
    Bytes found = F(look_up_bytes)(set, byte);
    for (int page = 1; page < n_pages; page++) {
        Bytes elsewhere = (plane[SET_PAGE_LOW * VECTORS] ^ (uint8_t)page) |
                          (plane[SET_PAGE_HIGH * VECTORS] ^ (uint8_t)(page >> 8));
        found ^= (Bytes)(elsewhere == 0) & (found ^ F(look_up_bytes)(set + page * PAGE, byte));
    }
    return (Bytes)((found & plane[SET_BIT * VECTORS]) != 0);
}

/* Run `action` on each vector `v` of a block, with all ones in `right` where a row goes right. */
#define FOR_EACH_TEST(step, action)                                                   \
    const Bytes *plane = (const Bytes *)(planes + step.plane);                        \
    if (__builtin_expect(step.test < FIRST_SET, 1)) {                                 \
        EACH_VECTOR {                                                                 \
            Bytes right = (Bytes)((Signed)plane[v] > (int8_t)step.test);              \
            action;                                                                   \
        }                                                                             \
    } else {                                                                          \
        EACH_VECTOR {                                                                 \
            Bytes right = F(in_set)(plan->sets + step.test, step.n_pages, plane + v); \
            action;                                                                   \
        }                                                                             \
    }

/* Every row's exit from a part, with no branch and no stack: the state stays in registers.
 *
 * A row's state is the leftmost exit that it can still reach. Steps come in pre-order, and each
 * `advance`s the states' origin to its own leftmost exit, modulo 256. Rows at the node then have
 * state 0, and all others have more than the node has exits. So a maximum with `jump`, the number
 * of exits on the node's left, moves just those rows that are at the node and go right. */
FEATURES static void F(find_exits)(const Plan *plan, const Part *part, const int8_t *planes,
                                   uint8_t *exits) {
    Bytes state[VECTORS] = {{0}};
    const Step *end = plan->steps + part->end_step;
    for (const Step *next = plan->steps + part->first_step; next < end; next++) {
        const Step step = *next;
        FOR_EACH_TEST(step, state[v] = F(larger)(state[v] - step.advance, right & step.jump))
    }
    const uint8_t origin = part->last_exit;
    EACH_VECTOR ((Bytes *)exits)[v] = state[v] + origin;
}

/* Up to eight levels of an oblivious tree: a byte of every row's leaf number. */
FEATURES static void F(find_bits)(const Plan *plan, ptrdiff_t first, ptrdiff_t end,
                                  const int8_t *planes, uint8_t *out) {
    Bytes bits[VECTORS] = {{0}};
    while (end-- > first) {
        const Step step = plan->steps[end];
        FOR_EACH_TEST(step, bits[v] = bits[v] + bits[v] - right)
    }
    EACH_VECTOR ((Bytes *)out)[v] = bits[v];
}

/* Each row's leaf, in the block kernels' order. Returns true with them in `narrow`, or else false
 * with them in `wide`. */
FEATURES INLINE int F(find_leaves)(const Plan *plan, const Tree *tree, const int8_t *planes, int n,
                                   uint8_t *restrict narrow, int32_t *restrict wide) {
    const Part *top = plan->parts + tree->first_part;
    if (plan->oblivious) {
        const int first = top->first_step, end = top->end_step;
        if (end - first <= 8) return F(find_bits)(plan, first, end, planes, narrow), 1;
        uint8_t high[BLOCK] BLOCK_ALIGNED;
        F(find_bits)(plan, first, first + 8, planes, narrow);
        F(find_bits)(plan, first + 8, end, planes, high);
        for (int r = 0; r < BLOCK; r++) wide[r] = (uint16_t)(high[r] << 8 | narrow[r]);
    } else if (tree->n_parts == 0) {
        for (int r = 0; r < n; r++) wide[r] = tree->root;
        walk(plan, planes, BLOCK, wide, n);
        for (int r = 0; r < n; r++) wide[r] = ~wide[r] - tree->first_leaf;
    } else {
        F(find_exits)(plan, top, planes, narrow);
        if (tree->n_parts == 1) return 1;
        uint8_t exits[BLOCK] BLOCK_ALIGNED, within[BLOCK] BLOCK_ALIGNED = {0};
        for (int k = 0; k < tree->n_parts - 1; k++) {
            if (!memchr(narrow, k, n)) continue;
            F(find_exits)(plan, top + 1 + k, planes, exits);
            for (int r = 0; r < BLOCK; r++) within[r] |= exits[r] & -(narrow[r] == (uint8_t)k);
        }
        for (int r = 0; r < n; r++) wide[r] = top[1 + narrow[r]].first_leaf + within[r];
    }
    return 0;
}

/* ---- Leaves ---- */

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

/* Adds the leaves of `count` trees of one output, with one load and store of each row's sum. */
FEATURES INLINE void F(add_wide)(const Plan *plan, const Tree *trees, int count,
                                 int32_t (*leaves)[BLOCK], int n, double *restrict sums) {
    const size_t width = plan->width, stride = plan->padded_width;
    const double *values[TOGETHER];
    for (int t = 0; t < count; t++) values[t] = plan->values + trees[t].first_leaf * stride;
    if (width == 1) {
        for (ptrdiff_t r = 0; r < n; r++) {
            double sum = sums[r];
            for (int t = 0; t < count; t++) sum += values[t][leaves[t][r]];
            sums[r] = sum;
            __asm__("");  /* or the compiler would use gathers, which are slower */
        }
        return;
    }
    for (size_t k = 0; k < width; k += LANES / 8) {
        for (ptrdiff_t r = 0; r < n; r++) {
            Doubles sum = *(Doubles *)(sums + r * stride + k);
            for (int t = 0; t < count; t++)
                sum += *(const Doubles *)(values[t] + leaves[t][r] * stride + k);
            *(Doubles *)(sums + r * stride + k) = sum;
        }
    }
}

/* `out` has a row for each tree. */
FEATURES static int F(leaves)(const Plan *plan, const Input *input, Matrix out) {
    void *memory = allocate(plan->plane_bytes * BLOCK);
    int8_t *planes = aligned(memory);
    uint8_t narrow[BLOCK] BLOCK_ALIGNED;
    int32_t wide[BLOCK];
    if (!memory) return -1;
    for (ptrdiff_t row = 0; row < input->matrix.n_rows; row += BLOCK) {
        const int n = MIN(BLOCK, input->matrix.n_rows - row);
        F(fill_planes)(plan, input, row, n, planes);
        for (int t = 0; t < plan->n_trees; t++) {
            const Tree *tree = plan->trees + t;
            const int32_t *index = plan->leaf_index + tree->first_leaf;
            const int is_narrow = F(find_leaves)(plan, tree, planes, n, narrow, wide);
            const uint8_t *table = plan->leaf_byte + tree->first_leaf;
            for (int v = 0; is_narrow && !plan->oblivious && v < VECTORS; v++)
                ((Bytes *)narrow)[v] = F(translate)(table, tree->n_leaves, ((Bytes *)narrow)[v]);
            char *cells = out.data + t * out.row_stride;
#define WRITE_LEAVES(type) \
    for (int r = 0; r < n; r++) ((type *)cells)[row + r] = is_narrow ? narrow[r] : index[wide[r]];
            if (out.type == 'B') { WRITE_LEAVES(uint8_t) }
            else if (out.type == 'H') { WRITE_LEAVES(uint16_t) }
            else { WRITE_LEAVES(uint32_t) }
        }
    }
    free(memory);
    return 0;
}

FEATURES static void F(score_block)(const Plan *plan, const Input *input, ptrdiff_t row, int n,
                                    int8_t *planes, double *out) {
    /* Sums are by output for scalar leaves, and by row for vector leaves. */
    double *sums = (double *)(planes + plan->plane_bytes * BLOCK);
    const size_t n_outputs = plan->n_outputs, by_row = plan->padded_width;
    const size_t by_output = plan->width == 1 ? BLOCK : 1;
    uint8_t narrow[BLOCK] BLOCK_ALIGNED;
    int32_t wide[TOGETHER][BLOCK] BLOCK_ALIGNED;
    F(fill_planes)(plan, input, row, n, planes);
    for (size_t k = 0; k < MAX(n_outputs, by_row); k++)
        for (size_t r = 0; r < BLOCK; r++)
            sums[k * by_output + r * by_row] = k < n_outputs ? plan->bias[k] : 0;

    int waiting = 0;
    for (const Tree *tree = plan->trees, *end = tree + plan->n_trees; tree < end; tree++) {
        double *sum = sums + tree->output * by_output;
        if (F(find_leaves)(plan, tree, planes, n, narrow, wide[waiting])) {
#if LANES == 64
            if (plan->width == 1 && tree->n_leaves <= 64 && !waiting) {
                F(add_narrow)(plan->values + tree->first_leaf, tree->n_leaves, narrow, sum);
                continue;
            }
#endif
            for (int r = 0; r < BLOCK; r++) wide[waiting][r] = narrow[r];
        }
        if (++waiting == TOGETHER) {
            F(add_wide)(plan, tree + 1 - TOGETHER, TOGETHER, wide, n, sum);
            waiting = 0;
        } else if (tree + 1 == end || tree[1].output != tree->output) {
            for (int t = 0; t < waiting; t++)
                F(add_wide)(plan, tree + 1 - waiting + t, 1, wide + t, n, sum);
            waiting = 0;
        }
    }
    for (size_t k = 0; k < n_outputs; k++)
        for (size_t r = 0; r < (size_t)n; r++)
            out[r * n_outputs + k] = sums[k * by_output + r * by_row];
}

/* `find_exits` and `find_bits` for one row: a lane is a tree, where there it is a row. */
FEATURES INLINE void F(find_exits_abreast)(const Plan *plan, int group, const int8_t *planes,
                                           uint8_t *exits) {
    const Steps *first = plan->abreast + plan->abreast_start[group];
    const Steps *end = plan->abreast + plan->abreast_start[group + 1];
    for (int v = 0; v < ABREAST / LANES; v++) {
        Bytes state = {0}, origin = {0};
        for (const Steps *step = first; step < end; step++) {
            Bytes plane = ((const Bytes *)step->plane)[v], advance = ((const Bytes *)step->advance)[v];
            Signed cell = (Signed)F(translate)((const uint8_t *)planes, plan->plane_bytes, plane);
            Bytes jump = (Bytes)(cell > ((const Signed *)step->test)[v]) & ((const Bytes *)step->jump)[v];
            if (plan->oblivious) state |= jump;
            else state = F(larger)(state - advance, jump);
            origin += advance;
        }
        ((Bytes *)exits)[v] = state + origin;
    }
}

/* `sums` has room for `padded_width` or `n_outputs` doubles, whichever is more. */
FEATURES static void F(score_row)(const Plan *plan, const Input *input, ptrdiff_t row,
                                  int8_t *planes, double *restrict sums, double *out) {
    const size_t width = plan->width, stride = plan->padded_width;
    fill_row_planes(plan, input, row, planes);
    memset(sums, 0, stride * sizeof *sums);
    memcpy(sums, plan->bias, plan->n_outputs * sizeof *sums);
    for (int first = 0; first < plan->n_trees; first += BLOCK) {
        const Tree *trees = plan->trees + first;
        const int count = MIN(BLOCK, plan->n_trees - first);
        int32_t at[BLOCK];
        if (SHUFFLES && plan->abreast) {
            uint8_t exits[BLOCK] BLOCK_ALIGNED;
            for (int t = 0; t < count; t += ABREAST)
                F(find_exits_abreast)(plan, (first + t) / ABREAST, planes, exits + t);
            for (int t = 0; t < count; t++) at[t] = ~(trees[t].first_leaf + exits[t]);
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
    const ptrdiff_t few = 2 * VECTORS + 8, n_rows = input->matrix.n_rows, n_outputs = plan->n_outputs;
    /* A row's sums and planes, with a page to spare after them. */
    const size_t n_sums = MAX(n_outputs, plan->padded_width);
    void *memory = allocate((n_sums * 8 + plan->plane_bytes + PAGE) * (n_rows > few ? BLOCK : 1));
    if (!memory) return -1;
    double *start = aligned(memory);
    ptrdiff_t row = 0;
    for (; n_rows - row > few; row += BLOCK) {
        int n = MIN(BLOCK, n_rows - row);
        F(score_block)(plan, input, row, n, (int8_t *)start, out + row * n_outputs);
    }
    for (; row < n_rows; row++)
        F(score_row)(plan, input, row, (int8_t *)(start + n_sums), start, out + row * n_outputs);
    free(memory);
    return 0;
}

#define QUOTED(name) #name
#define TEXT(name) QUOTED(name)
static const Kernels F(kernels) = {TEXT(TARGET), F(encode), F(leaves), F(scores)};

#undef SHUFFLES
#undef TARGET
#undef FEATURES
#undef LANES
