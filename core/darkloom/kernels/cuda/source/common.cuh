// What comes before every source file.
#include <cuda_fp16.h>

constexpr int THREADS = 256;
constexpr int WARP = 32;
constexpr unsigned WHOLE_WARP = 0xffffffffu;

__device__ inline long long thread_index() {
    return (long long)blockIdx.x * blockDim.x + threadIdx.x;
}

__device__ inline float widened(float value) { return value; }
__device__ inline float widened(__half value) { return __half2float(value); }
__device__ inline void narrow(float value, float& target) { target = value; }
__device__ inline void narrow(float value, __half& target) { target = __float2half(value); }

// Neighbouring channels. The alignment lets the compiler move them 16 bytes at a time.
template <typename T, int LANES>
struct alignas(sizeof(T) * LANES < 16 ? sizeof(T) * LANES : 16) Pack {
    T lane[LANES];
    __device__ T& operator[](int index) { return lane[index]; }
    __device__ const T& operator[](int index) const { return lane[index]; }
};

template <int LANES, typename T>
__device__ inline Pack<float, LANES> load(const T* from) {
    const Pack<T, LANES> stored = *reinterpret_cast<const Pack<T, LANES>*>(from);
    Pack<float, LANES> values;
#pragma unroll
    for (int i = 0; i < LANES; i++) values[i] = widened(stored[i]);
    return values;
}

// The first step to write a derivative assigns it; later ones add.
template <int LANES, typename T>
__device__ inline void store(T* to, Pack<float, LANES> values, bool add = false) {
    if (add) {
        const Pack<float, LANES> earlier = load<LANES>(to);
#pragma unroll
        for (int i = 0; i < LANES; i++) values[i] += earlier[i];
    }
    Pack<T, LANES> stored;
#pragma unroll
    for (int i = 0; i < LANES; i++) narrow(values[i], stored[i]);
    *reinterpret_cast<Pack<T, LANES>*>(to) = stored;
}

// Every thread of the warp must call it, and every one gets the sum.
__device__ inline float warp_sum(float value) {
#pragma unroll
    for (int distance = WARP / 2; distance; distance /= 2)
        value += __shfl_xor_sync(WHOLE_WARP, value, distance);
    return value;
}

// The same for a one-dimensional block of whole warps.
__device__ inline float block_sum(float value) {
    __shared__ float sums[WARP];
    const int lane = threadIdx.x % WARP;
    value = warp_sum(value);
    __syncthreads();  // An earlier call may still be reading.
    if (lane == 0) sums[threadIdx.x / WARP] = value;
    __syncthreads();
    return warp_sum(lane < blockDim.x / WARP ? sums[lane] : 0.0f);
}
