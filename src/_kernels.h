/* The block kernels. _fasteval.h includes this once for each TARGET, with the FEATURES that the
 * compiler may use and the LANES, or bytes, in a vector.
 *
 * Every target adds the same float64 leaves in the same order, so they agree bit for bit.
 * Intrinsics appear only for what C cannot say: a vector maximum, and look-ups in registers.
 */
#define F(name) NAMED(name, TARGET)
#define VECTORS (BLOCK / LANES)
#define EACH_VECTOR _Pragma("GCC unroll 16") for (int v = 0; v < VECTORS; v++)
#define Bytes F(Bytes)
#define Signed F(Signed)
typedef uint8_t Bytes __attribute__((vector_size(LANES), may_alias));
typedef int8_t Signed __attribute__((vector_size(LANES), may_alias));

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
        memset(wide, 0, n * sizeof *wide);
        for (int k = first; k < end; k += 8) {
            F(find_bits)(plan, k, MIN(k + 8, end), planes, narrow);
            for (int r = 0; r < n; r++) wide[r] |= narrow[r] << (k - first);
        }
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

/* bytes = table[bytes], for a table of `size` entries. */
FEATURES INLINE void F(translate)(const uint8_t *table, int size, uint8_t *bytes) {
#if LANES > 16 || defined(__aarch64__)
    EACH_VECTOR {
        Bytes index = ((Bytes *)bytes)[v], found = {0};
        for (int first = 0; first < size; first += PAGE) {
            Bytes here = (Bytes)((index & (uint8_t)-PAGE) == (uint8_t)first);
            found |= here & F(look_up_bytes)(table + first, index % PAGE);
        }
        ((Bytes *)bytes)[v] = found;
    }
#else
    (void)size;
    for (int r = 0; r < BLOCK; r++) bytes[r] = table[bytes[r]];
#endif
}

FEATURES INLINE void F(add_leaves)(const double *restrict values, int n_leaves,
                                   const uint8_t *restrict leaves, double *restrict sums) {
#if LANES == 64
#define ADD_LEAVES(N)                                                                      \
    if (n_leaves <= N) {                                                                   \
        _Pragma("GCC unroll 4") for (int r = 0; r < BLOCK; r += 8) {                       \
            __m512i leaf = _mm512_cvtepu8_epi64(_mm_loadl_epi64((const __m128i *)(leaves + r))); \
            _mm512_store_pd(sums + r, _mm512_load_pd(sums + r) + look_up_##N(values, leaf)); \
        }                                                                                  \
        return;                                                                            \
    }
    ADD_LEAVES(16) ADD_LEAVES(32) ADD_LEAVES(64) ADD_LEAVES(128)
#endif
    typedef double Pair __attribute__((vector_size(16), may_alias));
    (void)n_leaves;
    _Pragma("GCC unroll 4") for (int r = 0; r < BLOCK; r += 2)
        *(Pair *)(sums + r) += (Pair){values[leaves[r]], values[leaves[r + 1]]};
}

/* `out` has a row for each tree. */
FEATURES static int F(leaves)(const Plan *plan, const Input *input, Matrix out) {
    int8_t *planes = new_block(plan, 1);
    uint8_t narrow[BLOCK] BLOCK_ALIGNED;
    int32_t wide[BLOCK];
    if (!planes) return -1;
    for (ptrdiff_t row = 0; row < input->matrix.n_rows; row += BLOCK) {
        const int n = MIN(BLOCK, input->matrix.n_rows - row);
        F(fill_planes)(plan, input, row, n, planes);
        for (int t = 0; t < plan->n_trees; t++) {
            const Tree *tree = plan->trees + t;
            const int32_t *index = plan->leaf_index + tree->first_leaf;
            const int is_narrow = F(find_leaves)(plan, tree, planes, n, narrow, wide);
            if (is_narrow && !plan->oblivious)
                F(translate)(plan->leaf_byte + tree->first_leaf, tree->n_leaves, narrow);
            char *cells = out.data + t * out.row_stride;
#define WRITE_LEAVES(type) \
    for (int r = 0; r < n; r++) ((type *)cells)[row + r] = is_narrow ? narrow[r] : index[wide[r]];
            if (out.type == 'B') { WRITE_LEAVES(uint8_t) }
            else if (out.type == 'H') { WRITE_LEAVES(uint16_t) }
            else { WRITE_LEAVES(uint32_t) }
        }
    }
    free(planes);
    return 0;
}

FEATURES static void F(score_block)(const Plan *plan, const Input *input, ptrdiff_t row, int n,
                                    int8_t *planes, double *out) {
    double *sums = (double *)(planes + plan->plane_bytes * BLOCK);
    uint8_t narrow[BLOCK] BLOCK_ALIGNED;
    int32_t wide[BLOCK];
    F(fill_planes)(plan, input, row, n, planes);
    for (size_t k = 0; k < (size_t)plan->n_outputs; k++)
        for (int r = 0; r < BLOCK; r++) sums[k * BLOCK + r] = plan->bias[k];
    for (const Tree *tree = plan->trees; tree < plan->trees + plan->n_trees; tree++) {
        const int is_narrow = F(find_leaves)(plan, tree, planes, n, narrow, wide);
        for (ptrdiff_t k = 0; k < plan->width; k++) {
            const double *values = plan->block_values + k * plan->n_leaves + tree->first_leaf;
            double *sum = sums + (tree->output + k) * BLOCK;
            if (is_narrow) F(add_leaves)(values, tree->n_leaves, narrow, sum);
            else for (int r = 0; r < n; r++) sum[r] += values[wide[r]];
        }
    }
    for (size_t k = 0; k < (size_t)plan->n_outputs; k++)
        for (size_t r = 0; r < (size_t)n; r++) out[r * plan->n_outputs + k] = sums[k * BLOCK + r];
}

FEATURES static int F(scores)(const Plan *plan, const Input *input, double *out) {
    /* A block costs the same however few rows it holds: about as much as this many single rows. */
    const ptrdiff_t few = 2 * VECTORS, n_rows = input->matrix.n_rows;
    int8_t *planes = n_rows > few ? new_block(plan, plan->n_outputs) : malloc(plan->plane_bytes + 1);
    ptrdiff_t row = 0;
    if (!planes) return -1;
    for (; n_rows - row > few; row += BLOCK)
        F(score_block)(plan, input, row, MIN(BLOCK, n_rows - row), planes,
                       out + row * plan->n_outputs);
    for (; row < n_rows; row++) score_row(plan, input, row, planes, out + row * plan->n_outputs);
    free(planes);
    return 0;
}

#define QUOTED(name) #name
#define TEXT(name) QUOTED(name)
static const Kernels F(kernels) = {TEXT(TARGET), F(encode), F(leaves), F(scores)};

#undef TARGET
#undef FEATURES
#undef LANES
