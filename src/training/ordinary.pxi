# Ordinary trees: best-first growth, and re-choosing a node's split with its subtrees fixed.

cdef struct Realignment:
    const float* residual
    const float* weight
    const float* values
    double scale  # from a row's gain to an integer
    # Each row's leaf. While a node is weighed: its leaf in the left subtree, and in the right.
    uint16_t* leaf
    uint16_t* other


cdef struct Route:
    int64_t score
    int column  # -1 for the split that the node has
    int position  # the first code that goes right, or the one category
    bint flipped  # whether the subtrees change places


cdef inline void offer(Route* best, Route route) noexcept nogil:
    if route.score > best.score:
        best[0] = route


cdef class OrdinaryGrower(Histograms):
    """Builds ordinary trees of up to `max_leaves` leaves on one set of rows."""

    cdef int n_nodes, max_depth
    cdef int32_t[::1] column, left, right, parent
    cdef uint8_t[:, ::1] goes_right
    cdef int32_t[::1] leaf_parent, depth, begin, end, slot
    cdef Split* splits

    def __init__(self, codes, vocabulary, int width, int max_leaves, int max_depth):
        super().__init__(codes, vocabulary, width, max_leaves)
        self.max_depth = max_depth
        self.column, self.left, self.right, self.parent = np.zeros((4, max_leaves), np.int32)
        self.leaf_parent, self.depth, self.begin, self.end, self.slot = np.zeros(
            (5, max_leaves), np.int32)
        self.goes_right = np.zeros((max_leaves, self.max_codes), np.uint8)
        self.splits = <Split*>malloc(max_leaves * sizeof(Split))
        if not self.splits:
            raise MemoryError

    def __dealloc__(self):
        free(self.splits)

    cdef void adopt(self, tree):
        cdef int node, child, side
        self.n_nodes = len(tree.column)
        for mine, theirs in zip(self.arrays(), tree):
            mine[:] = theirs
        self.parent[0] = self.leaf_parent[0] = -1
        for node in range(self.n_nodes):
            for side in range(2):
                child = self.right[node] if side else self.left[node]
                if child < 0:
                    self.leaf_parent[~child] = node
                else:
                    self.parent[child] = node

    cdef list arrays(self):
        views = [self.column, self.goes_right, self.left, self.right]
        return [np.asarray(view)[:self.n_nodes] for view in views]

    cdef object release(self):
        return Tree(*[array.copy() for array in self.arrays()])

    cdef int partition(self, int node, int begin, int end) noexcept nogil:
        """Put the rows that go left first, in order, and return where the others start."""
        cdef int32_t* rows = &self.rows[0]
        cdef int32_t* spare = &self.spare[0]
        cdef const uint8_t* goes_right = &self.goes_right[node, 0]
        cdef Py_ssize_t i, n_left = begin, n_right = 0
        cdef int row, side, column = self.column[node]
        for i in range(begin, end):
            row = rows[i]
            side = goes_right[self.code(row, column)]
            rows[n_left] = spare[n_right] = row
            n_left += 1 - side
            n_right += side
        memcpy(rows + n_left, spare, n_right * sizeof(int32_t))
        return n_left

    cdef int walk_branch(self, int leaf, int skipped) noexcept nogil:
        """Forbid the columns that may not join this leaf's branch, and return its depth."""
        cdef int node = self.leaf_parent[leaf], depth = 0
        self.begin_branch()
        while node >= 0:
            if node != skipped:
                self.extend_branch(self.column[node])
            node, depth = self.parent[node], depth + 1
        self.forbid_outside_branch()
        return depth

    cdef inline Cells cells_of(self, int leaf) noexcept nogil:
        return Cells(&self.pool[self.slot[leaf], 0], 1, 0)

    cdef void consider(self, int leaf) noexcept nogil:
        self.allow_all()
        self.depth[leaf] = self.walk_branch(leaf, -1)
        if self.depth[leaf] < self.max_depth and self.end[leaf] - self.begin[leaf] > 1:
            self.splits[leaf] = self.best_split(self.cells_of(leaf))
        else:
            self.splits[leaf] = Split(0, -1, 0, False)

    cdef void split(self, int leaf, bint last) noexcept nogil:
        cdef int node = self.n_nodes, new = node + 1, above = self.leaf_parent[leaf], small, large
        self.column[node] = self.splits[leaf].column
        self.spell_out(self.cells_of(leaf), self.splits[leaf], &self.goes_right[node, 0])
        self.left[node], self.right[node], self.parent[node] = ~leaf, ~new, above
        if above >= 0 and self.left[above] == ~leaf:
            self.left[above] = node
        elif above >= 0:
            self.right[above] = node
        self.leaf_parent[leaf] = self.leaf_parent[new] = node
        self.n_nodes += 1
        self.end[new] = self.end[leaf]
        self.begin[new] = self.end[leaf] = self.partition(node, self.begin[leaf], self.end[new])
        if last or self.depth[leaf] + 1 >= self.max_depth:
            self.splits[leaf] = self.splits[new] = Split(0, -1, 0, False)
            return
        small, large = new, leaf
        if self.end[leaf] - self.begin[leaf] < self.end[new] - self.begin[new]:
            small, large = leaf, new
        self.slot[large] = self.slot[leaf]
        self.slot[small] = new
        self.fill(&self.pool[new, 0], &self.rows[self.begin[small]],
                  self.end[small] - self.begin[small])
        self.subtract(&self.pool[self.slot[large], 0], &self.pool[new, 0])
        self.consider(leaf)
        self.consider(new)

    cdef void write_leaves(self, uint16_t* leaf_out) noexcept nogil:
        cdef int leaf, i
        for leaf in range(self.n_nodes + 1):
            for i in range(self.begin[leaf], self.end[leaf]):
                leaf_out[self.rows[i]] = leaf

    def grow(self, tree, uint16_t[::1] leaf, int max_leaves, double min_gain=0):
        """Split `tree`'s leaves, best first. `leaf` holds each row's leaf, before and after."""
        cdef int k, best
        max_leaves = min(max_leaves, self.pool.shape[0])
        self.adopt(tree)
        with nogil:
            sort_by_leaf(NULL, self.n_rows, &leaf[0], self.n_nodes + 1, &self.begin[0],
                         &self.end[0], &self.rows[0])
            for k in range(self.n_nodes + 1):
                self.slot[k] = k
                self.fill(&self.pool[k, 0], &self.rows[self.begin[k]], self.end[k] - self.begin[k])
                self.consider(k)
            while self.n_nodes + 1 < max_leaves:
                best = 0
                for k in range(self.n_nodes + 1):
                    if self.splits[k].gain > self.splits[best].gain:
                        best = k
                if self.splits[best].column < 0 or self.splits[best].gain <= min_gain:
                    break
                self.split(best, self.n_nodes + 2 == max_leaves)
            self.write_leaves(&leaf[0])
        return self.release()

    cdef inline int descend(self, int child, Py_ssize_t row) noexcept nogil:
        cdef const int32_t* sides[2]
        sides[0], sides[1] = &self.left[0], &self.right[0]
        while child >= 0:
            child = sides[self.goes_right[child, self.code(row, self.column[child])]][child]
        return ~child

    cdef void forbid_below(self, int child, int skipped) noexcept nogil:
        if child < 0:
            self.walk_branch(~child, skipped)
        else:
            self.forbid_below(self.left[child], skipped)
            self.forbid_below(self.right[child], skipped)

    cdef void weigh_sides(self, int node, int begin, int end, Realignment job) noexcept nogil:
        """Find each row's leaf on either side of a node, and pack what it gains by going right."""
        cdef const uint8_t* goes_right = &self.goes_right[node, 0]
        cdef Py_ssize_t i, k, row, width = self.width
        cdef int side, column = self.column[node]
        cdef float on_left, on_right, preference
        for i in range(begin, end):
            row = self.rows[i]
            side = goes_right[self.code(row, column)]
            job.other[row] = self.descend(self.left[node] if side else self.right[node], row)
            if side:
                job.leaf[row], job.other[row] = job.other[row], job.leaf[row]
            preference = 0
            for k in range(width):
                on_left = job.residual[row * width + k] - job.values[job.leaf[row] * width + k]
                on_right = job.residual[row * width + k] - job.values[job.other[row] * width + k]
                preference += job.weight[row * width + k] * (
                    on_left * on_left - on_right * on_right)
            self.packed[row] = <int64_t>(preference * job.scale)

    cdef Route best_route(self, int node, const int64_t* histogram) noexcept nogil:
        """The split that sends most preference to the right subtree, if it beats the node's own."""
        cdef Route best = Route(0, -1, 0, False)
        cdef const int64_t* bins = histogram + self.start[self.column[node]]
        cdef int64_t total = 0, named, missing, straight, flipped, low, high
        cdef int b, column
        cdef bint numeric
        for b in range(self.n_codes(self.column[node])):
            best.score += bins[b] * self.goes_right[node, b]
            total += bins[b]
        for column in range(self.n_columns):
            if not self.allowed[column]:
                continue
            bins, named = histogram + self.start[column], 0
            if self.kind[column] == CATEGORY_SET:
                named, low, high = max(bins[0], 0), bins[1], bins[1]
                for b in range(1, self.n_codes(column)):
                    named += max(bins[b], 0)
                    low, high = min(low, bins[b]), max(high, bins[b])
                # If all categories prefer one side, `make_writable` moves the least keen.
                offer(&best, Route(named - max(low, -high, 0), column, 0, False))
                continue
            numeric = self.kind[column] == NUMERIC
            missing = bins[0] if numeric else 0  # missing numbers take the side that they prefer
            for b in range(self.n_codes(column) - 1, 1, -1):
                named = named + bins[b] if numeric else bins[b]
                straight, flipped = named + max(missing, 0), total - named - min(missing, 0)
                offer(&best, Route(max(straight, flipped), column, b, flipped > straight))
        return best

    cdef bint reroute(self, int node, const int64_t* histogram) noexcept nogil:
        """Give a node its best split, and say whether its subtrees changed places."""
        cdef Route route = self.best_route(node, histogram)
        if route.column < 0:
            return False
        cdef uint8_t* goes_right = &self.goes_right[node, 0]
        cdef const int64_t* bins = histogram + self.start[route.column]
        cdef int b, n = self.n_codes(route.column), kind = self.kind[route.column]
        if kind != CATEGORY_SET or route.column != self.column[node]:
            memset(goes_right, 0, self.max_codes)
        if kind == CATEGORY_SET:
            for b in range(n):
                if bins[b]:  # a category without a preference stays where it was
                    goes_right[b] = bins[b] > 0
                self.keys[b] = fabs(<double>bins[b])
            route.flipped = make_writable(goes_right, n, &self.keys[0])
        elif kind == NUMERIC:
            memset(goes_right + route.position, 1, n - route.position)
            goes_right[0] = bins[0] < 0 if route.flipped else bins[0] > 0
        else:
            goes_right[route.position] = 1
        self.column[node] = route.column
        if route.flipped:
            self.left[node], self.right[node] = self.right[node], self.left[node]
        return route.flipped

    cdef void realign_node(self, int node, int begin, int end, Realignment* job) noexcept nogil:
        if node < 0:
            return
        self.weigh_sides(node, begin, end, job[0])
        self.fill_lanes(&self.pool[0, 0], &self.rows[begin], end - begin, 1)
        self.allow_all()
        if self.branch.shape[0]:
            self.forbid_below(node, node)
        cdef bint flipped = self.reroute(node, &self.pool[0, 0])
        cdef int i, middle = self.partition(node, begin, end)
        for i in range(begin if flipped else middle, middle if flipped else end):
            job.leaf[self.rows[i]] = job.other[self.rows[i]]
        self.realign_node(self.left[node], begin, middle, job)
        self.realign_node(self.right[node], middle, end, job)

    def realign(self, tree, uint16_t[::1] leaf, const float[:, ::1] values,
                const float[:, ::1] residual, const float[:, ::1] weight):
        """Re-choose each node's split, top down, with its subtrees and their values fixed."""
        cdef uint16_t[::1] other = np.empty(self.n_rows, np.uint16)
        cdef double reach = np.abs(values).max() + np.abs(residual).max(initial=0)
        cdef double scale = integer_scale(2.0 ** 60, reach * reach * float(np.sum(weight)))
        cdef Realignment job = Realignment(
            &residual[0, 0], &weight[0, 0], &values[0, 0], scale, &leaf[0], &other[0])
        cdef int i
        self.adopt(tree)
        if self.n_nodes:
            with nogil:
                for i in range(self.n_rows):
                    self.rows[i] = i
                self.realign_node(0, 0, self.n_rows, &job)
        return self.release()
