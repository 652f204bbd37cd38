/* The evaluator's vector kernels, written once and compiled for each instruction set.
 *
 * Every target adds the same float64 leaves in the same order, so they agree bit for bit.
 */
#include "kernels/plan.h"

/* Each kernel returns -1 if it ran out of memory. */
typedef struct {
    const char *name;
    int (*encode)(const Input *, Matrix codes);
    int (*leaves)(const Plan *, const Input *, Matrix leaves);
    int (*scores)(const Plan *, const Input *, double *scores);
} Kernels;

#define BLOCK_ALIGNED __attribute__((aligned(64)))

/* Room for `size` bytes from `aligned(memory)` on. aligned_alloc costs more than a row does. */
INLINE void *allocate(size_t size) { return malloc(size + 63); }
INLINE void *aligned(void *memory) { return (void *)(((uintptr_t)memory + 63) / 64 * 64); }

#define JOIN(name, target) name##_##target
#define NAMED(name, target) JOIN(name, target)

#if defined(__aarch64__)
#include <arm_neon.h>
#elif defined(__x86_64__)
#include <immintrin.h>
#endif

#define TARGET portable
#define FEATURES
#define LANES 16
#include "kernels/target.h"

#if defined(__x86_64__)
#define TARGET avx2
#define FEATURES __attribute__((target("avx2")))
#define LANES 32
#include "kernels/target.h"

#define TARGET avx512
#define FEATURES __attribute__((target("avx512f,avx512bw,avx512dq,avx512vl")))
#define LANES 64
#include "kernels/target.h"
#endif

/* The kernels that this processor can run, slowest first; NULL after the last. */
static const Kernels *usable_kernels(int k) {
    if (k == 0) return &kernels_portable;
#if defined(__x86_64__)
    if (k == 1 && __builtin_cpu_supports("avx2")) return &kernels_avx2;
    if (k == 2 && __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512vl"))
        return &kernels_avx512;
#endif
    return NULL;
}
