// The part of CUDA C++ that our kernels use, for g++. Each of them includes a file of this name.
#pragma once
#include <type_traits>
#include <utility>

#include "threads.h"

#define __global__ static
#define __device__
#define __host__
#define __constant__
#define __forceinline__ inline
#define __shared__ static
#define __launch_bounds__(...)
#define __align__(bytes) alignas(bytes)

extern "C" {
float acosf(float), atanf(float), atan2f(float, float), ceilf(float), copysignf(float, float),
    cosf(float), erff(float), expf(float), expm1f(float), fabsf(float), floorf(float),
    fmaf(float, float, float), fmaxf(float, float), fminf(float, float), ldexpf(float, int),
    logf(float), log1pf(float), powf(float, float), rintf(float), roundf(float), sinf(float),
    sqrtf(float), tanhf(float), truncf(float);
double exp(double), fabs(double), floor(double), fmax(double, double), fmin(double, double),
    log(double), pow(double, double), sqrt(double);
}

template <typename To, typename From>
inline To same_bits(From from) {
    To to{};
    __builtin_memcpy(&to, &from, sizeof from < sizeof to ? sizeof from : sizeof to);
    return to;
}

constexpr int warpSize = 32;
inline float __expf(float x) { return expf(x); }
inline float __logf(float x) { return logf(x); }
inline float __fdividef(float a, float b) { return a / b; }
inline float __fmul_rn(float a, float b) { return a * b; }
inline float __fadd_rn(float a, float b) { return a + b; }
inline float __saturatef(float x) { return fminf(fmaxf(x, 0), 1); }
inline float rsqrtf(float x) { return 1 / sqrtf(x); }
inline bool isfinite(double x) { return __builtin_isfinite(x); }
inline bool isnan(double x) { return __builtin_isnan(x); }
inline bool isinf(double x) { return __builtin_isinf(x); }
inline int abs(int x) { return x < 0 ? -x : x; }
inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __ffs(int x) { return __builtin_ffs(x); }
inline unsigned __umulhi(unsigned a, unsigned b) { return (unsigned long long)a * b >> 32; }
inline int __float_as_int(float x) { return same_bits<int>(x); }
inline unsigned __float_as_uint(float x) { return same_bits<unsigned>(x); }
inline float __int_as_float(int x) { return same_bits<float>(x); }
inline float __uint_as_float(unsigned x) { return same_bits<float>(x); }
template <typename A, typename B> inline auto min(A a, B b) { return +(b < a ? b : a); }
template <typename A, typename B> inline auto max(A a, B b) { return +(b > a ? b : a); }
template <typename T> inline T __ldg(const T* from) { return *from; }
template <typename T> inline T __ldcg(const T* from) { return *from; }

struct __half {
    _Float16 value;
};
inline float __half2float(__half x) { return x.value; }
inline __half __float2half(float x) { return {(_Float16)x}; }

struct alignas(8) float2 { float x, y; };
struct alignas(16) float4 { float x, y, z, w; };
struct alignas(8) int2 { int x, y; };
struct alignas(16) int4 { int x, y, z, w; };
struct alignas(16) uint4 { unsigned x, y, z, w; };
struct alignas(4) uchar4 { unsigned char x, y, z, w; };
inline float2 make_float2(float x, float y) { return {x, y}; }
inline float4 make_float4(float x, float y, float z, float w) { return {x, y, z, w}; }

// Only one thread runs at a time, so every change is atomic already.
#define ATOMIC(name, result)                                          \
    template <typename T>                                             \
    inline T name(T* at, std::enable_if_t<true, T> value) {           \
        const T old = *at;                                            \
        *at = result;                                                 \
        return old;                                                   \
    }
ATOMIC(atomicAdd, old + value)
ATOMIC(atomicExch, value)
ATOMIC(atomicMax, max(old, value))
ATOMIC(atomicMin, min(old, value))
ATOMIC(atomicOr, old | value)
ATOMIC(atomicInc, old >= value ? 0 : old + 1)

inline void __threadfence() {}
inline void __syncthreads() { meet_block(false); }
inline int __syncthreads_count(int vote) { return meet_block(vote); }
inline int __syncthreads_or(int vote) { return meet_block(vote) > 0; }
inline int __syncthreads_and(int vote) { return meet_block(!vote) == 0; }
inline void __syncwarp(unsigned mask = ~0u) { meet_warp(mask, 0); }

template <typename T>
inline T __shfl_sync(unsigned mask, T value, int lane, int width = warpSize) {
    const unsigned source = own_lane() / width * width + lane % width;
    return same_bits<T>(meet_warp(mask, same_bits<unsigned long long>(value))[source]);
}
template <typename T>
inline T __shfl_xor_sync(unsigned mask, T value, int bits, int width = warpSize) {
    return __shfl_sync(mask, value, own_lane() ^ bits, width);
}
template <typename T>
inline T __shfl_down_sync(unsigned mask, T value, int distance, int width = warpSize) {
    const int lane = own_lane() % width;
    return __shfl_sync(mask, value, lane + distance < width ? lane + distance : lane, width);
}
template <typename T>
inline T __shfl_up_sync(unsigned mask, T value, int distance, int width = warpSize) {
    const int lane = own_lane() % width;
    return __shfl_sync(mask, value, lane >= distance ? lane - distance : lane, width);
}
inline unsigned __ballot_sync(unsigned mask, int vote) {
    const unsigned long long* votes = meet_warp(mask, vote != 0);
    unsigned bits = 0;
    for (int lane = 0; lane < warpSize; lane++) bits |= unsigned(votes[lane] == 1) << lane;
    return bits & mask;
}
inline int __any_sync(unsigned mask, int vote) { return __ballot_sync(mask, vote) != 0; }
inline int __all_sync(unsigned mask, int vote) { return __ballot_sync(mask, !vote) == 0; }

#define UNWATCHED __attribute__((no_sanitize("kernel-address", "alignment"), noinline))

template <typename... Parameters, std::size_t... INDEXES>
UNWATCHED void call(void (*kernel)(Parameters...), char** values, std::index_sequence<INDEXES...>) {
    kernel(*reinterpret_cast<Parameters*>(values[INDEXES])...);
}

template <typename... Parameters>
UNWATCHED void call(void (*kernel)(Parameters...), char** values) {
    call(kernel, values, std::index_sequence_for<Parameters...>{});
}

template <typename T>
UNWATCHED char* describe(char* text) {
    const char* kind = std::is_integral_v<T> ? "int" : std::is_class_v<T> ? "struct" : "float";
    if (std::is_pointer_v<T>) return text + __builtin_sprintf(text, "pointer ");
    return text + __builtin_sprintf(text, "%s%d ", kind, int(8 * sizeof(T)));
}

template <typename... Parameters>
UNWATCHED const char* describe(void (*)(Parameters...)) {
    static char text[12 * sizeof...(Parameters) + 1];
    char* end = text;
    ((end = describe<Parameters>(end)), ...);
    return text;
}

#define SIMULATE(...)                                                                  \
    extern "C" UNWATCHED void run_thread(char** values) { call(__VA_ARGS__, values); } \
    extern "C" UNWATCHED const char* parameters() { return describe(__VA_ARGS__); }
