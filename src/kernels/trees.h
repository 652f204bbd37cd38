/* From planes to leaves. */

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
        __asm__ volatile("" : "+r"(plane)); /* or both branches' loads join, and spill */ \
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

/* `find_exits` and `find_bits` for one row: here each lane is a tree. Only oblivious trees of
 * more than eight levels have a `high` byte. */
FEATURES INLINE void F(find_exits_abreast)(const Plan *plan, int group, const int8_t *planes,
                                           uint8_t *low, uint8_t *high) {
#define LANES_OF(field) ((const Bytes *)step->field)[v]
    const Steps *first = plan->abreast + plan->abreast_start[group];
    const Steps *end = plan->abreast + plan->abreast_start[group + 1];
    for (int v = 0; v < ABREAST / LANES; v++) {
        Bytes state = {0}, origin = {0}, upper = {0};
        for (const Steps *step = first; step < end; step++) {
            Bytes cell = F(translate)((const uint8_t *)planes, plan->plane_bytes, LANES_OF(plane));
            Bytes jump = (Bytes)((Signed)cell > (Signed)LANES_OF(test)) & LANES_OF(jump);
            if (!plan->oblivious) {
                state = F(larger)(state - LANES_OF(advance), jump);
                origin += LANES_OF(advance);
            } else if (step - first < 8) {
                state |= jump;
            } else {
                upper |= jump;
            }
        }
        ((Bytes *)low)[v] = state + origin;
        ((Bytes *)high)[v] = upper;
    }
}
