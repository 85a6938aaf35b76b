// See portable/normalization.py. A sum over pixels takes two launches: each block writes the sums
// of its part, and a small kernel joins the parts. So nothing is atomic, or needs clearing.
#include "activations.cuh"
#include "maps.cuh"

// `parts` is [part][2][channel]. Returns where this block's first sums go.
__device__ inline float* own_part(float* parts, Columns columns, int channel) {
    return parts + 2LL * blockIdx.y * columns.channels + channel;
}

// Calls use(part, first, second) for this thread's share of the parts of one channel.
template <typename Use>
__device__ inline void read_parts(const float* parts, Columns columns, int channel, Use use) {
    const int count = (columns.pixels - 1) / columns.run + 1;
#pragma unroll 4
    for (int part = threadIdx.y; part < count; part += blockDim.y) {
        const float* sums = parts + 2LL * part * columns.channels + channel;
        use(part, sums[0], sums[columns.channels]);
    }
}

// Gives each part's mean, and its summed squares about that. They are gathered about the part's
// first pixel, since plain sums of squares would cancel where the mean dwarfs the deviation.
template <typename X, int LANES>
__global__ void __launch_bounds__(THREADS)
measure_parts(const X* x, int x_pitch, Columns columns, float* parts) {
    const int channel = columns.own_channel<LANES>();
    float sums[2 * LANES] = {};
    Pack<float, LANES> origin, squares;
    if (channel < columns.channels) {
        origin = load<LANES>(Place{columns.first_pixel(), channel}.in(x, x_pitch));
        const auto read = [&](Place at) { return fetch<LANES>(at.in(x, x_pitch)); };
        columns.walk(channel, read, [&](Place, Pack<X, LANES> values) {
#pragma unroll
            for (int i = 0; i < LANES; i++) {
                const float gap = widened(values[i]) - origin[i];
                sums[i] += gap;
                sums[LANES + i] += gap * gap;
            }
        });
    }
    sum_rows(sums);
    if (threadIdx.y || channel >= columns.channels) return;
    const float share = 1.0f / columns.pixels_in(blockIdx.y);
#pragma unroll
    for (int i = 0; i < LANES; i++) {
        origin[i] += sums[i] * share;
        squares[i] = sums[LANES + i] - sums[i] * (sums[i] * share);
    }
    store(own_part(parts, columns, channel), origin);
    store(own_part(parts, columns, channel) + columns.channels, squares);
}

__global__ void join_measures(
    const float* parts, Columns columns, float* mean, float* variance, float* rolling_mean,
    float* rolling_variance, float rate) {
    const int channel = columns.own_channel<1>();
    float sums[2] = {}, origin = 0.0f;
    if (channel < columns.channels) {
        origin = parts[channel];
        read_parts(parts, columns, channel, [&](int part, float own_mean, float squares) {
            const float gap = own_mean - origin, count = columns.pixels_in(part);
            sums[0] += count * gap;
            sums[1] += squares + count * gap * gap;
        });
    }
    sum_rows(sums);
    if (threadIdx.y || channel >= columns.channels) return;
    const float gap = sums[0] / columns.pixels, spread = sums[1] / columns.pixels - gap * gap;
    const float new_mean = origin + gap, new_variance = spread < 0.0f ? 0.0f : spread;
    mean[channel] = new_mean;
    variance[channel] = new_variance;
    // A batch that overflowed is dropped, and must not spoil the rolling statistics for ever.
    if (!isfinite(new_variance)) return;
    rolling_mean[channel] += rate * (new_mean - rolling_mean[channel]);
    rolling_variance[channel] += rate * (new_variance - rolling_variance[channel]);
}

constexpr float EPSILON = 1e-5f;

// What one thread needs for its channels.
template <int LANES>
struct Norm {
    Pack<float, LANES> mean, factor, bias;

    __device__ Norm(
        const float* means, const float* variance, const float* scales, const float* biases,
        int channel)
        : mean(load<LANES>(means + channel)),
          factor(load<LANES>(scales + channel)),
          bias(load<LANES>(biases + channel)) {
        const Pack<float, LANES> spread = load<LANES>(variance + channel);
#pragma unroll
        for (int i = 0; i < LANES; i++) factor[i] *= rsqrtf(spread[i] + EPSILON);
    }

    template <typename X>
    __device__ Pack<float, LANES> centred(Pack<X, LANES> x) const {
        Pack<float, LANES> gaps;
#pragma unroll
        for (int i = 0; i < LANES; i++) gaps[i] = widened(x[i]) - mean[i];
        return gaps;
    }

    __device__ Pack<float, LANES> normalized(Pack<float, LANES> gaps) const {
        return plus(times(gaps, factor), bias);
    }

    // The derivative before the activation.
    template <typename DY>
    __device__ Pack<float, LANES> delta(Pack<float, LANES> gaps, Pack<DY, LANES> dy, FusedActivation act) const {
        Pack<float, LANES> deltas = slope_at(normalized(gaps), act);
#pragma unroll
        for (int i = 0; i < LANES; i++) deltas[i] *= widened(dy[i]);
        return deltas;
    }
};

template <typename X, typename Y, int LANES>
__global__ void __launch_bounds__(THREADS, 2) normalize(
    const X* x, int x_pitch, Y* y, int y_pitch, Columns columns, const float* mean,
    const float* variance, const float* scales, const float* biases, FusedActivation act) {
    const int channel = columns.own_channel<LANES>();
    if (channel >= columns.channels) return;
    const Norm<LANES> norm(mean, variance, scales, biases, channel);
    const auto read = [&](Place at) { return fetch<LANES>(at.in(x, x_pitch)); };
    columns.walk(channel, read, [&](Place at, Pack<X, LANES> values) {
        store(at.in(y, y_pitch), value_at(norm.normalized(norm.centred(values)), act));
    });
}

template <typename X, typename DY, int LANES>
__global__ void __launch_bounds__(THREADS, 2) sum_deltas(
    const X* x, int x_pitch, const DY* dy, int dy_pitch, Columns columns, const float* mean,
    const float* variance, const float* scales, const float* biases, FusedActivation act, float* parts) {
    using Both = Pair<X, DY, LANES>;
    const int channel = columns.own_channel<LANES>();
    float sums[2 * LANES] = {};
    if (channel < columns.channels) {
        const Norm<LANES> norm(mean, variance, scales, biases, channel);
        const auto read = [&](Place at) {
            return Both{fetch<LANES>(at.in(x, x_pitch)), fetch<LANES>(at.in(dy, dy_pitch))};
        };
        columns.walk(channel, read, [&](Place, Both both) {
            const auto gaps = norm.centred(both.first), deltas = norm.delta(gaps, both.second, act);
#pragma unroll
            for (int i = 0; i < LANES; i++) {
                sums[i] += deltas[i];
                sums[LANES + i] += deltas[i] * gaps[i];
            }
        });
    }
    sum_rows(sums);
    if (threadIdx.y || channel >= columns.channels) return;
    store(own_part(parts, columns, channel), pack_of<LANES>(sums));
    store(own_part(parts, columns, channel) + columns.channels, pack_of<LANES>(sums + LANES));
}

// `neg_grads` is [2][channel]: what the statistics add to a delta, as a constant and as a multiple of
// its pixel's distance from the mean. `share` is one pixel's share in those statistics.
__global__ void join_deltas(
    const float* parts, Columns columns, const float* variance, float* scale_gradient,
    float* bias_gradient, float* neg_grads, float share) {
    const int channel = columns.own_channel<1>();
    float sums[2] = {};
    if (channel < columns.channels) {
        read_parts(parts, columns, channel, [&](int, float total, float moment) {
            sums[0] += total;
            sums[1] += moment;
        });
    }
    sum_rows(sums);
    if (threadIdx.y || channel >= columns.channels) return;
    const float per_deviation = rsqrtf(variance[channel] + EPSILON);
    bias_gradient[channel] += sums[0];
    scale_gradient[channel] += sums[1] * per_deviation;
    neg_grads[channel] = -share * sums[0];
    neg_grads[columns.channels + channel] = -share * sums[1] * per_deviation * per_deviation;
}

template <typename X, typename DY, typename DX, int LANES>
__global__ void __launch_bounds__(THREADS, 2) pass_back(
    const X* x, int x_pitch, const DY* dy, int dy_pitch, DX* dx, int dx_pitch, Columns columns,
    const float* mean, const float* variance, const float* scales, const float* biases, FusedActivation act,
    const float* neg_grads, bool add) {
    using Both = Pair<X, DY, LANES>;
    const int channel = columns.own_channel<LANES>();
    if (channel >= columns.channels) return;
    const Norm<LANES> norm(mean, variance, scales, biases, channel);
    const auto constant = load<LANES>(neg_grads + channel);
    const auto slope = load<LANES>(neg_grads + columns.channels + channel);
    const auto read = [&](Place at) {
        return Both{fetch<LANES>(at.in(x, x_pitch)), fetch<LANES>(at.in(dy, dy_pitch))};
    };
    columns.walk(channel, read, [&](Place at, Both both) {
        const auto gaps = norm.centred(both.first), deltas = norm.delta(gaps, both.second, act);
        const auto corrected = plus(deltas, plus(times(gaps, slope), constant));
        store(at.in(dx, dx_pitch), times(corrected, norm.factor), add);
    });
}

template <typename Weight, typename Folded, int LANES>
__global__ void fold(
    const Weight* weights, int weights_pitch, Folded* folded, int folded_pitch, Packs packs,
    const float* mean, const float* variance, const float* scales, const float* biases,
    float* folded_biases) {
    if (!packs.has_own()) return;
    const Place at = packs.own<LANES>();
    const Norm<LANES> norm(mean, variance, scales, biases, at.channel);
    store(at.in(folded, folded_pitch), times(load<LANES>(at.in(weights, weights_pitch)), norm.factor));
    if (!at.pixel) store(folded_biases + at.channel, norm.normalized(times(norm.mean, -1.0f)));
}
