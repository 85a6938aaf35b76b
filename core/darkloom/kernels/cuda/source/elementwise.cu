// See portable/elementwise.py and portable/activations.py.
#include "activations.cuh"
#include "maps.cuh"

template <typename Y, int LANES>
__global__ void clear(Y* y, int y_pitch, Packs packs) {
    if (packs.has_own()) store(packs.own<LANES>().in(y, y_pitch), Pack<float, LANES>{});
}

template <typename X, typename Y, int LANES>
__global__ void copy(const X* x, int x_pitch, Y* y, int y_pitch, Packs packs, float factor, bool add) {
    if (!packs.has_own()) return;
    const Place at = packs.own<LANES>();
    store(at.in(y, y_pitch), times(load<LANES>(at.in(x, x_pitch)), factor), add);
}

template <typename A, typename B, typename Y, int LANES>
__global__ void add_maps(
    const A* a, int a_pitch, const B* b, int b_pitch, Y* y, int y_pitch, Packs packs) {
    if (!packs.has_own()) return;
    const Place at = packs.own<LANES>();
    store(at.in(y, y_pitch), plus(load<LANES>(at.in(a, a_pitch)), load<LANES>(at.in(b, b_pitch))));
}

// Each pixel of `b` serves `run` pixels in a row.
template <typename A, typename B, typename Y, int LANES>
__global__ void multiply(
    const A* a, int a_pitch, const B* b, int b_pitch, Y* y, int y_pitch, Packs packs, int run,
    bool add) {
    if (!packs.has_own()) return;
    const Place at = packs.own<LANES>(), in_b = {run == 1 ? at.pixel : at.pixel / run, at.channel};
    const auto product = times(load<LANES>(at.in(a, a_pitch)), load<LANES>(in_b.in(b, b_pitch)));
    store(at.in(y, y_pitch), product, add);
}

template <typename X, typename Y, int LANES>
__global__ void activate(const X* x, int x_pitch, Y* y, int y_pitch, Packs packs, FusedActivation act) {
    if (!packs.has_own()) return;
    const Place at = packs.own<LANES>();
    store(at.in(y, y_pitch), value_at(load<LANES>(at.in(x, x_pitch)), act));
}

template <typename X, typename DY, typename DX, int LANES>
__global__ void activate_backward(
    const X* x, int x_pitch, const DY* dy, int dy_pitch, DX* dx, int dx_pitch, Packs packs,
    FusedActivation act, bool add) {
    if (!packs.has_own()) return;
    const Place at = packs.own<LANES>();
    const auto inputs = load<LANES>(at.in(x, x_pitch)), deltas = load<LANES>(at.in(dy, dy_pitch));
    store(at.in(dx, dx_pitch), times(deltas, slope_at(inputs, act)), add);
}

// SplitMix64: the nth number of a stream is a hash of its start plus n strides.
constexpr unsigned long long STRIDE = 0x9e3779b97f4a7c15ull;
constexpr int DRAW_BITS = 16, DRAWS_PER_HASH = 4, HASHES_PER_THREAD = 2;

__device__ inline unsigned long long hashed(unsigned long long bits) {
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9ull;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111ebull;
    return bits ^ bits >> 31;
}

// Each block has a stream of its own and moves it on, so a replayed graph draws afresh.
template <typename Mask, int LANES>
__global__ void draw_mask(
    Mask* mask, int mask_pitch, Packs packs, unsigned long long* streams, float probability) {
    const unsigned long long start = streams[blockIdx.x];
    __syncthreads();
    if (!threadIdx.x) streams[blockIdx.x] = start + THREADS * HASHES_PER_THREAD * STRIDE;
    if (!packs.has_own()) return;
    const unsigned least = rintf(probability * (1 << DRAW_BITS));
    const float kept = 1.0f / (1.0f - probability);
    Pack<float, LANES> values;
#pragma unroll
    for (int i = 0; i < LANES; i++) {
        const auto bits = hashed(start + (threadIdx.x * HASHES_PER_THREAD + i / DRAWS_PER_HASH) * STRIDE);
        const unsigned draw = bits >> i % DRAWS_PER_HASH * DRAW_BITS & (1 << DRAW_BITS) - 1;
        values[i] = draw >= least ? kept : 0.0f;
    }
    store(packs.own<LANES>().in(mask, mask_pitch), values);
}
