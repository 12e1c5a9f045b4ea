/* Vector operations for the kernel, in the vector extensions of GCC and Clang.
 *
 * `Sides` is 8 consecutive sides of a box; `Lanes` is one value from each row of a packet. Both
 * hold the same number of floats on every CPU, so every instruction set adds in the same order.
 */
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define PACKET 32
#define INLINE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 16")

/* The registers: their maximum, their minimum, and a bit for each lane in which a > b. */
typedef float f4 __attribute__((vector_size(16)));
#if defined(__SSE2__)
#include <immintrin.h>
#define f4_max _mm_max_ps
#define f4_min _mm_min_ps
#define f4_above(a, b) _mm_movemask_ps(_mm_cmpgt_ps(a, b))
#elif defined(__aarch64__)
#include <arm_neon.h>
#define f4_max vmaxq_f32
#define f4_min vminq_f32
#define f4_above(a, b) vaddvq_u32(vcgtq_f32(a, b) & (uint32x4_t){1, 2, 4, 8})
#else
#define EACH(f, a, b) ((f4){f(a[0], b[0]), f(a[1], b[1]), f(a[2], b[2]), f(a[3], b[3])})
#define f4_max(a, b) EACH(__builtin_fmaxf, a, b)
#define f4_min(a, b) EACH(__builtin_fminf, a, b)
#define f4_above(a, b) ((a[0] > b[0]) | (a[1] > b[1]) << 1 | (a[2] > b[2]) << 2 | (a[3] > b[3]) << 3)
#endif

#if defined(__AVX2__)
typedef float f8 __attribute__((vector_size(32)));
#define f8_max _mm256_max_ps
#define f8_min _mm256_min_ps
#define f8_above(a, b) _mm256_movemask_ps(_mm256_cmp_ps(a, b, _CMP_GT_OQ))
#endif

#if defined(__AVX512F__)
typedef float f16 __attribute__((vector_size(64)));
#define f16_max _mm512_max_ps
#define f16_min _mm512_min_ps
#define f16_above(a, b) _mm512_cmp_ps_mask(a, b, _CMP_GT_OQ)
#endif

#define WIDTH(reg) ((int)(sizeof(reg) / sizeof(float)))
#define FOR_EACH(T, reg) UNROLLED for (int i = 0; i < (int)(sizeof(T) / sizeof(reg)); i++)
#define BINARY(T, reg, name, value) \
    INLINE T name(T a, T b) { T r; FOR_EACH(T, reg) r.v[i] = value; return r; }

/* The type T of n floats in registers of type `reg`, and its operations, named p_add and so on. */
#define VECTOR(T, p, n, reg) \
    typedef struct { reg v[n / WIDTH(reg)]; } T; \
    BINARY(T, reg, p##_add, a.v[i] + b.v[i]) \
    BINARY(T, reg, p##_sub, a.v[i] - b.v[i]) \
    BINARY(T, reg, p##_mul, a.v[i] * b.v[i]) \
    BINARY(T, reg, p##_div, a.v[i] / b.v[i]) \
    BINARY(T, reg, p##_max, reg##_max(a.v[i], b.v[i])) \
    BINARY(T, reg, p##_min, reg##_min(a.v[i], b.v[i])) \
    INLINE T p##_all(float x) { T r; FOR_EACH(T, reg) r.v[i] = x - (reg){0}; return r; } \
    INLINE T p##_load(const float *from) { \
        typedef reg loose __attribute__((aligned(4))); \
        T r; FOR_EACH(T, reg) r.v[i] = ((const loose *)from)[i]; return r; \
    } \
    INLINE void p##_store(float *to, T a) { \
        typedef reg loose __attribute__((aligned(4))); \
        FOR_EACH(T, reg) ((loose *)to)[i] = a.v[i]; \
    } \
    INLINE uint64_t p##_above(T a, T b) { \
        uint64_t bits = 0; \
        FOR_EACH(T, reg) bits |= (uint64_t)reg##_above(a.v[i], b.v[i]) << i * WIDTH(reg); \
        return bits; \
    } \
    /* Overwrite the floats whose bit is set. */ \
    INLINE void p##_store_where(float *to, T a, uint64_t bits) { \
        typedef __typeof__(a.v[0] > a.v[0]) ints; \
        ints bit; \
        UNROLLED for (int j = 0; j < WIDTH(reg); j++) bit[j] = 1 << j; \
        T r = p##_load(to); \
        FOR_EACH(T, reg) { \
            ints chosen = (bit & (int32_t)(bits >> i * WIDTH(reg))) == bit; \
            r.v[i] = (reg)((chosen & (ints)a.v[i]) | (~chosen & (ints)r.v[i])); \
        } \
        p##_store(to, r); \
    }

#if defined(__AVX512F__)
VECTOR(Sides, sides, 8, f8)
VECTOR(Lanes, lanes, PACKET, f16)
#elif defined(__AVX2__)
VECTOR(Sides, sides, 8, f8)
VECTOR(Lanes, lanes, PACKET, f8)
#else
VECTOR(Sides, sides, 8, f4)
VECTOR(Lanes, lanes, PACKET, f4)
#endif

/* The sum of all eight. */
INLINE float sides_sum(Sides a) {
    f4 half[2];
    memcpy(half, &a, sizeof a);
    f4 sum = half[0] + half[1];
    return (sum[0] + sum[2]) + (sum[1] + sum[3]);
}

/* Each side in the place of its neighbour: 1, 0, 3, 2 and so on. */
INLINE Sides sides_swapped(Sides a) {
#if defined(__AVX2__)
    a.v[0] = _mm256_permute_ps(a.v[0], 0xB1);
#else
    FOR_EACH(Sides, f4) a.v[i] = (f4){a.v[i][1], a.v[i][0], a.v[i][3], a.v[i][2]};
#endif
    return a;
}

/* The largest of a packet's values, negated and as they are. */
INLINE void lanes_reach(float *to, const float *from) {
    Sides low = sides_load(from), high = low;
    UNROLLED for (int i = 8; i < PACKET; i += 8) {
        low = sides_min(low, sides_load(from + i));
        high = sides_max(high, sides_load(from + i));
    }
    f4 l[2], h[2];
    memcpy(l, &low, sizeof l);
    memcpy(h, &high, sizeof h);
    f4 a = -f4_min(l[0], l[1]), b = f4_max(h[0], h[1]);
    a = f4_max(((f4){a[0], b[0], a[1], b[1]}), ((f4){a[2], b[2], a[3], b[3]}));
    a = f4_max(a, ((f4){a[2], a[3], a[2], a[3]}));
    memcpy(to, &a, 2 * sizeof(float));
}

/* Four columns of eight rows, from `column` on. */
INLINE void transpose(Sides to[4], const float **rows, ptrdiff_t column) {
#if defined(__AVX2__)
    f8 r[4];
    UNROLLED for (int j = 0; j < 4; j++)
        r[j] = _mm256_loadu2_m128(rows[j + 4] + column, rows[j] + column);
    f8 a = _mm256_unpacklo_ps(r[0], r[1]), b = _mm256_unpacklo_ps(r[2], r[3]);
    f8 c = _mm256_unpackhi_ps(r[0], r[1]), d = _mm256_unpackhi_ps(r[2], r[3]);
    to[0].v[0] = _mm256_shuffle_ps(a, b, 0x44), to[1].v[0] = _mm256_shuffle_ps(a, b, 0xEE);
    to[2].v[0] = _mm256_shuffle_ps(c, d, 0x44), to[3].v[0] = _mm256_shuffle_ps(c, d, 0xEE);
#else
    FOR_EACH(Sides, f4) {
        f4 r[4];
        UNROLLED for (int j = 0; j < 4; j++) memcpy(&r[j], rows[4 * i + j] + column, sizeof(f4));
        UNROLLED for (int j = 0; j < 4; j++) to[j].v[i] = (f4){r[0][j], r[1][j], r[2][j], r[3][j]};
    }
#endif
}
