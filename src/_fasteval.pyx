# cython: boundscheck=False, wraparound=False
"""Leaf indexes on bin codes."""
from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t

ctypedef fused code_t:
    uint8_t
    uint16_t


def leaves(bint oblivious, int64_t start, int64_t stop, const int32_t[::1] column,
           const int32_t[::1] bin, const uint8_t[::1] missing_left, const int32_t[::1] left,
           const int32_t[::1] right, const int64_t[::1] set_offset, const int32_t[::1] set_codes,
           const code_t[:, ::1] codes, uint32_t[::1] out):
    cdef int64_t i, node, k
    cdef int code, step, go
    with nogil:
        for i in range(codes.shape[0]):
            out[i] = 0
            node = start
            while node < stop:
                code = codes[i, column[node]]
                go = code > bin[node]
                if bin[node] == 0:
                    go = 0
                    for k in range(set_offset[node], set_offset[node + 1]):
                        go |= set_codes[k] == code
                if code == 0:
                    go = not missing_left[node]
                if oblivious:
                    out[i] |= go << (node - start)
                    node += 1
                else:
                    step = right[node] if go else left[node]
                    if step < 0:
                        out[i] = ~step
                        break
                    node = start + step
