/* Vector operations for the kernel, in C99: on x86-64 and 64-bit Arm with their intrinsics, and
 * elsewhere, or if RCF_PLAIN_C is defined, one float at a time.
 *
 * `Sides` is 8 consecutive sides of a box on every CPU, so that every instruction set adds them in
 * the same order. `Lanes` is one value from each of LANES rows, which never meet.
 */
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#if defined(__AVX512F__) && !defined(RCF_PLAIN_C)
#define LANES 16
#else
#define LANES 8
#endif

#if defined(__GNUC__) && !defined(RCF_PLAIN_C)
#define INLINE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 16")
#undef CYTHON_INLINE
#define CYTHON_INLINE inline __attribute__((always_inline))
#define lowest_bit __builtin_ctzll
#define prefetch __builtin_prefetch
#else
#if defined(_MSC_VER)
#define INLINE static __forceinline
#else
#define INLINE static inline
#endif
#define UNROLLED
INLINE int lowest_bit(uint64_t bits) {
    bits = ~bits & (bits - 1);  /* those below it, which are then counted */
    bits -= bits >> 1 & 0x5555555555555555ULL;
    bits = (bits & 0x3333333333333333ULL) + (bits >> 2 & 0x3333333333333333ULL);
    return (int)(((bits + (bits >> 4)) & 0x0F0F0F0F0F0F0F0FULL) * 0x0101010101010101ULL >> 56);
}
#define prefetch(address) ((void)(address))
#endif

/* The registers f4, f8 and f16, of so many floats. Each has:
 *   _do(op)              add, sub, mul, div, max or min
 *   _all, _load, _store  one float in every lane; from and to memory of any alignment
 *   _above(a, b)         a bit for each lane in which a > b
 * f4 also has _zip_low and _zip_high, which interleave the lower or upper halves of two registers,
 * and _swapped, which gives lanes 1, 0, 3, 2.
 */
#if (defined(__x86_64__) || defined(_M_X64)) && !defined(RCF_PLAIN_C)
#include <immintrin.h>
typedef __m128 f4;
#define f4_do(op) _mm_##op##_ps
#define f4_all _mm_set1_ps
#define f4_load _mm_loadu_ps
#define f4_store _mm_storeu_ps
#define f4_above(a, b) _mm_movemask_ps(_mm_cmpgt_ps(a, b))
#define f4_zip_low _mm_unpacklo_ps
#define f4_zip_high _mm_unpackhi_ps
#define f4_swapped(a) _mm_shuffle_ps(a, a, 0xB1)

#if defined(__AVX2__)
#define HAS_F8
typedef __m256 f8;
#define f8_do(op) _mm256_##op##_ps
#define f8_all _mm256_set1_ps
#define f8_load _mm256_loadu_ps
#define f8_store _mm256_storeu_ps
#define f8_above(a, b) _mm256_movemask_ps(_mm256_cmp_ps(a, b, _CMP_GT_OQ))
#endif

#if defined(__AVX512F__)
#define HAS_F16
typedef __m512 f16;
#define f16_do(op) _mm512_##op##_ps
#define f16_all _mm512_set1_ps
#define f16_load _mm512_loadu_ps
#define f16_store _mm512_storeu_ps
#define f16_above(a, b) _mm512_cmp_ps_mask(a, b, _CMP_GT_OQ)
#endif

#elif defined(__aarch64__) && !defined(RCF_PLAIN_C)
#include <arm_neon.h>
typedef float32x4_t f4;
static const uint32_t LANE_BITS[4] = {1, 2, 4, 8};
#define f4_do(op) v##op##q_f32
#define f4_all vdupq_n_f32
#define f4_load vld1q_f32
#define f4_store vst1q_f32
#define f4_above(a, b) vaddvq_u32(vandq_u32(vcgtq_f32(a, b), vld1q_u32(LANE_BITS)))
#define f4_zip_low vzip1q_f32
#define f4_zip_high vzip2q_f32
#define f4_swapped vrev64q_f32

#else
typedef struct { float x[4]; } f4;
#define BY_LANE(name, parameters, value) \
    INLINE f4 name parameters { f4 r; for (int i = 0; i < 4; i++) r.x[i] = value; return r; }
#define f4_do(op) f4_##op
BY_LANE(f4_add, (f4 a, f4 b), a.x[i] + b.x[i])
BY_LANE(f4_sub, (f4 a, f4 b), a.x[i] - b.x[i])
BY_LANE(f4_mul, (f4 a, f4 b), a.x[i] * b.x[i])
BY_LANE(f4_div, (f4 a, f4 b), a.x[i] / b.x[i])
BY_LANE(f4_max, (f4 a, f4 b), a.x[i] > b.x[i] ? a.x[i] : b.x[i])
BY_LANE(f4_min, (f4 a, f4 b), a.x[i] < b.x[i] ? a.x[i] : b.x[i])
BY_LANE(f4_all, (float x), x)
BY_LANE(f4_load, (const float *from), from[i])
BY_LANE(f4_zip_low, (f4 a, f4 b), i & 1 ? b.x[i / 2] : a.x[i / 2])
BY_LANE(f4_zip_high, (f4 a, f4 b), i & 1 ? b.x[2 + i / 2] : a.x[2 + i / 2])
BY_LANE(f4_swapped, (f4 a), a.x[i ^ 1])
INLINE void f4_store(float *to, f4 a) { memcpy(to, a.x, sizeof a.x); }
INLINE int f4_above(f4 a, f4 b) {
    int bits = 0;
    for (int i = 0; i < 4; i++) bits |= (a.x[i] > b.x[i]) << i;
    return bits;
}
#endif

#define WIDTH(reg) ((int)(sizeof(reg) / sizeof(float)))
#define FOR_EACH(T, reg) UNROLLED for (int i = 0; i < (int)(sizeof(T) / sizeof(reg)); i++)
#define BINARY(T, reg, name, op) \
    INLINE T name(T a, T b) { T r; FOR_EACH(T, reg) r.v[i] = op(a.v[i], b.v[i]); return r; }

/* The type T of n floats in registers of type `reg`, and its operations, named p_add and so on. */
#define VECTOR(T, p, n, reg) \
    typedef struct { reg v[n / WIDTH(reg)]; } T; \
    BINARY(T, reg, p##_add, reg##_do(add)) \
    BINARY(T, reg, p##_sub, reg##_do(sub)) \
    BINARY(T, reg, p##_mul, reg##_do(mul)) \
    BINARY(T, reg, p##_div, reg##_do(div)) \
    BINARY(T, reg, p##_max, reg##_do(max)) \
    BINARY(T, reg, p##_min, reg##_do(min)) \
    INLINE T p##_all(float x) { T r; FOR_EACH(T, reg) r.v[i] = reg##_all(x); return r; } \
    INLINE T p##_load(const float *from) { \
        T r; FOR_EACH(T, reg) r.v[i] = reg##_load(from + i * WIDTH(reg)); return r; \
    } \
    INLINE void p##_store(float *to, T a) { \
        FOR_EACH(T, reg) reg##_store(to + i * WIDTH(reg), a.v[i]); \
    } \
    INLINE uint64_t p##_above(T a, T b) { \
        uint64_t bits = 0; \
        FOR_EACH(T, reg) bits |= (uint64_t)reg##_above(a.v[i], b.v[i]) << i * WIDTH(reg); \
        return bits; \
    }

#if defined(HAS_F16)
VECTOR(Sides, sides, 8, f8)
VECTOR(Lanes, lanes, LANES, f16)
#elif defined(HAS_F8)
VECTOR(Sides, sides, 8, f8)
VECTOR(Lanes, lanes, LANES, f8)
#else
VECTOR(Sides, sides, 8, f4)
VECTOR(Lanes, lanes, LANES, f4)
#endif

/* The first or the last four sides. */
#if defined(HAS_F8)
#define FIRST_HALF(a) _mm256_castps256_ps128(a.v[0])
#define LAST_HALF(a) _mm256_extractf128_ps(a.v[0], 1)
#else
#define FIRST_HALF(a) a.v[0]
#define LAST_HALF(a) a.v[1]
#endif

/* The sum of all eight. */
INLINE float sides_sum(Sides a) {
    float sum[4];
    f4_store(sum, f4_do(add)(FIRST_HALF(a), LAST_HALF(a)));
    return (sum[0] + sum[2]) + (sum[1] + sum[3]);
}

/* Each side in the place of its neighbour: 1, 0, 3, 2 and so on. */
INLINE Sides sides_swapped(Sides a) {
#if defined(HAS_F8)
    a.v[0] = _mm256_permute_ps(a.v[0], 0xB1);
#else
    FOR_EACH(Sides, f4) a.v[i] = f4_swapped(a.v[i]);
#endif
    return a;
}

/* How far x * sign lies past `side`, from 0 to `most`. The sign is 1 or -1, so the product is
 * exact, and fusing it changes no bit. Floats from 0 up are in the order of their bits, and x86
 * compares those on more of its ports.
 */
INLINE Lanes lanes_past(Lanes x, float sign, float side, float most) {
#if defined(HAS_F8) && !defined(HAS_F16)
    __m256i past = _mm256_castps_si256(_mm256_fmsub_ps(x.v[0], f8_all(sign), f8_all(side)));
    past = _mm256_max_epi32(past, _mm256_setzero_si256());
    x.v[0] = _mm256_castsi256_ps(_mm256_min_epi32(past, _mm256_castps_si256(f8_all(most))));
    return x;
#else
    Lanes past = lanes_sub(lanes_mul(x, lanes_all(sign)), lanes_all(side));
    return lanes_min(lanes_max(past, lanes_all(0)), lanes_all(most));
#endif
}

/* A bit for each of 32 values that is above the limit. */
INLINE uint32_t values_above(const float *from, float limit) {
#if defined(HAS_F8) && !defined(HAS_F16)
    __m256i r[4];
    UNROLLED for (int i = 0; i < 4; i++)
        r[i] = _mm256_castps_si256(_mm256_cmp_ps(f8_all(limit), f8_load(from + 8 * i), _CMP_LT_OQ));
    r[0] = _mm256_packs_epi16(_mm256_packs_epi32(r[0], r[1]), _mm256_packs_epi32(r[2], r[3]));
    r[0] = _mm256_permutevar8x32_epi32(r[0], _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
    return (uint32_t)_mm256_movemask_epi8(r[0]);
#else
    uint32_t bits = 0;
    UNROLLED for (int i = 0; i < 32; i += LANES)
        bits |= (uint32_t)lanes_above(lanes_load(from + i), lanes_all(limit)) << i;
    return bits;
#endif
}

/* Four floats from each of two places. */
INLINE Sides sides_join(const float *first, const float *last) {
    Sides r;
#if defined(HAS_F8)
    r.v[0] = _mm256_insertf128_ps(_mm256_castps128_ps256(f4_load(first)), f4_load(last), 1);
#else
    r.v[0] = f4_load(first), r.v[1] = f4_load(last);
#endif
    return r;
}

/* The reverse. */
INLINE void sides_split(float *first, float *last, Sides a) {
    f4_store(first, FIRST_HALF(a));
    f4_store(last, LAST_HALF(a));
}

/* The sides of four columns, given two sets of their minima and two of their maxima. */
INLINE void store_sides_around(float *to, Sides low, Sides high) {
    f4 a = f4_do(sub)(f4_all(0), f4_do(min)(FIRST_HALF(low), LAST_HALF(low)));
    f4 b = f4_do(max)(FIRST_HALF(high), LAST_HALF(high));
    f4_store(to, f4_zip_low(a, b));
    f4_store(to + 4, f4_zip_high(a, b));
}

/* Transpose the 4 x 4 floats in the first halves, and likewise those in the last. */
INLINE void transpose_halves(Sides r[4]) {
#if defined(HAS_F8)
    f8 a = _mm256_unpacklo_ps(r[0].v[0], r[1].v[0]), b = _mm256_unpacklo_ps(r[2].v[0], r[3].v[0]);
    f8 c = _mm256_unpackhi_ps(r[0].v[0], r[1].v[0]), d = _mm256_unpackhi_ps(r[2].v[0], r[3].v[0]);
    r[0].v[0] = _mm256_shuffle_ps(a, b, 0x44), r[1].v[0] = _mm256_shuffle_ps(a, b, 0xEE);
    r[2].v[0] = _mm256_shuffle_ps(c, d, 0x44), r[3].v[0] = _mm256_shuffle_ps(c, d, 0xEE);
#else
    FOR_EACH(Sides, f4) {
        f4 a = f4_zip_low(r[0].v[i], r[2].v[i]), b = f4_zip_low(r[1].v[i], r[3].v[i]);
        f4 c = f4_zip_high(r[0].v[i], r[2].v[i]), d = f4_zip_high(r[1].v[i], r[3].v[i]);
        r[0].v[i] = f4_zip_low(a, b), r[1].v[i] = f4_zip_high(a, b);
        r[2].v[i] = f4_zip_low(c, d), r[3].v[i] = f4_zip_high(c, d);
    }
#endif
}

/* For each byte, the places of its set bits and their number. The kernel fills them at import. */
static uint8_t BIT_PLACES[256][8], BIT_COUNTS[256];

/* Write `first` plus the place of each set bit of a byte, and return the end. It writes eight. */
INLINE int32_t *list_bits(int32_t *to, size_t byte, int32_t first) {
#if defined(HAS_F8)
    __m256i places = _mm256_cvtepu8_epi32(_mm_loadl_epi64((const __m128i *)BIT_PLACES[byte]));
    _mm256_storeu_si256((__m256i *)to, _mm256_add_epi32(places, _mm256_set1_epi32(first)));
    return to + _mm_popcnt_u64(byte);
#else
    uint8_t places[8];
    memcpy(places, BIT_PLACES[byte], 8);
    for (int i = 0; i < 8; i++) to[i] = first + places[i];
    return to + BIT_COUNTS[byte];
#endif
}
