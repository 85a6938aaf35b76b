// Each channel's sum over each part of a map's pixels. A part is a pixel of `y`.
#include "maps.cuh"

// accumulate(channel, sums) adds this thread's pixels to its sums.
template <int LANES, typename Y, typename Accumulate>
__device__ inline void store_sums(
    Y* y, int y_pitch, Columns columns, float factor, bool add, Accumulate accumulate) {
    const int channel = columns.own_channel<LANES>();
    float sums[LANES] = {};
    if (channel < columns.channels) accumulate(channel, sums);
    sum_rows(sums);
    if (threadIdx.y || channel >= columns.channels) return;
    store(Place{blockIdx.y, channel}.in(y, y_pitch), times(pack_of<LANES>(sums), factor), add);
}

template <typename X, typename Y, int LANES>
__global__ void __launch_bounds__(THREADS)
sum_parts(const X* x, int x_pitch, Y* y, int y_pitch, Columns columns, float factor, bool add) {
    store_sums<LANES>(y, y_pitch, columns, factor, add, [&](int channel, float* sums) {
        const auto read = [&](Place at) { return fetch<LANES>(at.in(x, x_pitch)); };
        columns.walk(channel, read, [&](Place, Pack<X, LANES> values) {
#pragma unroll
            for (int i = 0; i < LANES; i++) sums[i] += widened(values[i]);
        });
    });
}

template <typename A, typename B, typename Y, int LANES>
__global__ void __launch_bounds__(THREADS) sum_products(
    const A* a, int a_pitch, const B* b, int b_pitch, Y* y, int y_pitch, Columns columns, bool add) {
    using Both = Pair<A, B, LANES>;
    store_sums<LANES>(y, y_pitch, columns, 1.0f, add, [&](int channel, float* sums) {
        const auto read = [&](Place at) {
            return Both{fetch<LANES>(at.in(a, a_pitch)), fetch<LANES>(at.in(b, b_pitch))};
        };
        columns.walk(channel, read, [&](Place, Both both) {
#pragma unroll
            for (int i = 0; i < LANES; i++) sums[i] += widened(both.first[i]) * widened(both.second[i]);
        });
    });
}
