"""Reads Universal Binary JSON whose sizes are all 64-bit integers."""

import numpy as np

from libc.stdint cimport uint64_t

#: The type that each marker of a number stands for.
DTYPES = {
    ord(marker): np.dtype(">" + code)
    for marker, code in zip("iUIlLdD", ["i1", "u1", "i2", "i4", "i8", "f4", "f8"])
}
cdef dict CONSTANTS = {ord("Z"): None, ord("T"): True, ord("F"): False}
cdef int MAX_DEPTH = 64
cdef object frombuffer = np.frombuffer


def loads(bytes data):
    """The document. Typed arrays are views of ``data``."""
    cdef Reader reader = Reader(data)
    value = reader.value(0)
    if reader.at != len(data):
        raise ValueError("it does not end where its last entry does")
    return value


cdef class Reader:
    cdef bytes data
    cdef Py_ssize_t at

    def __init__(self, bytes data not None):
        self.data = data

    cdef const unsigned char* take(self, uint64_t size) except NULL:
        """Step over the next bytes. Every read goes through here."""
        if size > <uint64_t>(len(self.data) - self.at):
            raise ValueError("it ends inside an entry")
        self.at += size
        return <const unsigned char*>self.data + self.at - size

    cdef bint skip(self, unsigned char marker) except -1:
        """Step over the marker, if it comes next."""
        cdef bint found = self.take(1)[0] == marker
        self.at -= not found
        return found

    cdef Py_ssize_t size(self) except -1:
        cdef const unsigned char* head = self.take(9)
        cdef uint64_t size = 0
        cdef int k
        for k in range(1, 9):
            size = size << 8 | head[k]
        if head[0] != c"L" or size > <uint64_t>len(self.data):
            raise ValueError(f"the size before byte {self.at} is wrong")
        return size

    cdef str text(self):
        cdef Py_ssize_t size = self.size()
        return (<const char*>self.take(size))[:size].decode("utf-8")

    cdef object numbers(self, unsigned char marker, Py_ssize_t count):
        dtype, start = DTYPES.get(marker), self.at
        if dtype is None:
            raise ValueError(f"no value starts before byte {start}")
        self.take(count * <Py_ssize_t>dtype.itemsize)
        return frombuffer(self.data, dtype, count, start)

    cdef object value(self, int depth):
        if depth > MAX_DEPTH:
            raise ValueError("it is nested too deeply")
        cdef unsigned char marker = self.take(1)[0]
        if marker == c"S":
            return self.text()
        if marker == c"{":
            entries = {}
            while not self.skip(c"}"):
                key = self.text()
                entries[key] = self.value(depth + 1)
            return entries
        if marker != c"[":
            return CONSTANTS[marker] if marker in CONSTANTS else self.numbers(marker, 1).item()
        if self.skip(c"$"):
            marker = self.take(2)[0]  # the type, then "#"
            return self.numbers(marker, self.size())
        if self.skip(c"#"):
            return [self.value(depth + 1) for _ in range(self.size())]
        items = []
        while not self.skip(c"]"):
            items.append(self.value(depth + 1))
        return items
