#include "activations.cuh"

// Weights are (tap, channel), so a pack of them lies beside a pack of a pixel.
constexpr int STRIP = 4;  // Neighbouring pixels that a thread makes with each load of weights.
constexpr int TAPS = 9;   // Whose gradients a thread sums at once.

struct Sheet {
    int height, width, pitch;
};

struct Axis {
    int size, stride, dilation, before;
};

// Where a tap of this output reads the input; or backward, which output reads this input with
// that tap. It is negative if there is no such place.
template <bool BACKWARD>
__device__ inline int partner(int place, int tap, Axis axis, int length) {
    const int offset = tap * axis.dilation - axis.before;
    int other = BACKWARD ? place - offset : place * axis.stride + offset;
    if (BACKWARD && axis.stride == 2) other = other & 1 ? -1 : other >> 1;  // Division is slow.
    if (BACKWARD && axis.stride > 2) other = other % axis.stride ? -1 : other / axis.stride;
    return other < length ? other : -1;
}

template <typename T>
__device__ inline T* pixel_of(T* map, Sheet sheet, int picture, int row, int column) {
    return map + (((long long)picture * sheet.height + row) * sheet.width + column) * sheet.pitch;
}

template <int LANES>
__device__ inline void add_product(
    Pack<float, LANES>& sum, Pack<float, LANES> a, Pack<float, LANES> b
) {
#pragma unroll
    for (int i = 0; i < LANES; i++) sum[i] += a[i] * b[i];
}

// A thread for each pack of each strip of the target.
template <typename From, typename To, int LANES, bool BACKWARD>
__global__ void filter_channels(
    const From* source, Sheet from, To* target, Sheet to, int channels, int count,
    const float* weights, Axis down, Axis across, const float* biases, FusedActivation act, bool add
) {
    if (thread_index() >= count) return;
    const unsigned index = thread_index(), packs = channels / LANES;
    const unsigned strips = (to.width + STRIP - 1) / STRIP, line = index / packs / strips;
    const int channel = index % packs * LANES, first = index / packs % strips * STRIP;
    const int picture = line / to.height, row = line % to.height;
    Pack<float, LANES> start = {}, sums[STRIP];
    if (biases) start = load<LANES>(biases + channel);
#pragma unroll
    for (int i = 0; i < STRIP; i++) sums[i] = start;
    for (int y = 0; y < down.size; y++) {
        const int other_row = partner<BACKWARD>(row, y, down, from.height);
        if (other_row < 0) continue;
        const From* others = pixel_of(source, from, picture, other_row, 0) + channel;
        for (int x = 0; x < across.size; x++) {
            const auto weight = load<LANES>(weights + (y * across.size + x) * channels + channel);
#pragma unroll
            for (int i = 0; i < STRIP; i++) {
                const int column = partner<BACKWARD>(first + i, x, across, from.width);
                if (column < 0) continue;
                add_product(sums[i], weight, load<LANES>(others + column * from.pitch));
            }
        }
    }
#pragma unroll
    for (int i = 0; i < STRIP; i++) {
        if (first + i >= to.width) break;
        To* own = pixel_of(target, to, picture, row, first + i) + channel;
        store(own, BACKWARD ? sums[i] : value_at(sums[i], act), add);
    }
}

// The block's first row of threads gets the sum of each column.
template <int LANES>
__device__ inline Pack<float, LANES> column_sum(Pack<float, LANES> own) {
    __shared__ float partial[LANES][THREADS];
    const int place = threadIdx.y * blockDim.x + threadIdx.x;
    for (int rows = blockDim.y; rows > 1; rows = (rows + 1) / 2) {
        const int kept = (rows + 1) / 2;
        // A row is written once, as it drops out, so one barrier a round is enough.
        if (threadIdx.y >= kept && threadIdx.y < rows) {
#pragma unroll
            for (int i = 0; i < LANES; i++) partial[i][place] = own[i];
        }
        __syncthreads();
        if (threadIdx.y + kept < rows) {
#pragma unroll
            for (int i = 0; i < LANES; i++) own[i] += partial[i][place + kept * blockDim.x];
        }
    }
    __syncthreads();  // Before the next call writes.
    return own;
}

// A block's columns are packs of channels, and its rows share the pixels. The grid runs over
// shares of the pixels, over packs and over groups of taps.
template <typename X, typename Y, int LANES>
__global__ void __launch_bounds__(THREADS) channel_filter_gradient(
    const X* x, Sheet in, const Y* dy, Sheet out, int channels, int pixels,
    float* gradient, Axis down, Axis across
) {
    const int channel = (blockIdx.y * blockDim.x + threadIdx.x) * LANES;
    const int first_tap = blockIdx.z * TAPS, taps = down.size * across.size - first_tap;
    const int first_y = first_tap / across.size, first_x = first_tap % across.size;
    Pack<float, LANES> sums[TAPS] = {};
    unsigned pixel = channel < channels ? blockIdx.x * blockDim.y + threadIdx.y : pixels;
    for (; pixel < pixels; pixel += gridDim.x * blockDim.y) {
        const unsigned line = pixel / out.width, picture = line / out.height;
        const auto delta = load<LANES>(dy + (long long)pixel * out.pitch + channel);
        int tap_y = first_y, tap_x = first_x;
#pragma unroll
        for (int tap = 0; tap < TAPS; tap++) {
            const int row = partner<false>(line % out.height, tap_y, down, in.height);
            const int column = partner<false>(pixel % out.width, tap_x, across, in.width);
            if (tap < taps && row >= 0 && column >= 0) {
                const X* read = pixel_of(x, in, picture, row, column) + channel;
                add_product(sums[tap], delta, load<LANES>(read));
            }
            if (++tap_x == across.size) tap_x = 0, tap_y++;
        }
    }
#pragma unroll
    for (int tap = 0; tap < TAPS; tap++) {
        if (tap >= taps) break;
        const Pack<float, LANES> total = column_sum(sums[tap]);
        if (threadIdx.y > 0 || channel >= channels) continue;
#pragma unroll
        for (int i = 0; i < LANES; i++)
            atomicAdd(gradient + (first_tap + tap) * channels + channel + i, total[i]);
    }
}
