/* From a block of values to its codes, and from those to its planes. */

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
        if (matrix.type == 'B') { READ_COLUMN(codes, uint8_t) }
        else { READ_COLUMN(codes, uint16_t) }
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
