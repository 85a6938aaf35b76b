// See portable/pooling.py. Every kernel gathers, so none needs atomics or a cleared output.
#include "maps.cuh"

struct Axis {
    int inputs, outputs, size, stride, before;

    // Where an output's first tap lies, which may be in the padding.
    __device__ int start(int output) const { return output * stride - before; }
    // The outputs that read an input.
    __device__ int first_reader(int input) const { return max(input + before - size + stride, 0) / stride; }
    __device__ int last_reader(int input) const { return min((input + before) / stride, outputs - 1); }
};

struct Pixel {
    int picture, row, column;

    __device__ Pixel(unsigned index, unsigned height, unsigned width)
        : picture(index / width / height), row(index / width % height), column(index % width) {}
};

__device__ inline Place place_of(int picture, int row, int height, int column, int width, int channel) {
    return {(picture * height + row) * width + column, channel};
}

// As float16 a tap's number would be exact only up to 2048, so there the bits are the number.
__device__ inline int tap_in(float winner) { return winner; }
__device__ inline int tap_in(__half winner) { return reinterpret_cast<unsigned short&>(winner); }
__device__ inline void note_tap(int tap, float& winner) { winner = tap; }
__device__ inline void note_tap(int tap, __half& winner) { reinterpret_cast<unsigned short&>(winner) = tap; }

template <typename X, typename Winner, typename Y, int LANES>
__global__ void max_pool(
    const X* __restrict__ x, int x_pitch, Winner* winners, int winners_pitch, Y* y, int y_pitch,
    Packs packs, Axis down, Axis across, bool notes_winners) {
    if (!packs.has_own()) return;
    const Place at = packs.own<LANES>();
    const Pixel own(at.pixel, down.outputs, across.outputs);
    const int top = down.start(own.row), left = across.start(own.column);
    const int bottom = min(top + down.size, down.inputs), right = min(left + across.size, across.inputs);
    Pack<float, LANES> best;
    int taps[LANES] = {};
#pragma unroll
    for (int i = 0; i < LANES; i++) best[i] = __uint_as_float(0xff800000u);  // Minus infinity.
    for (int row = max(top, 0); row < bottom; row++) {
#pragma unroll 2
        for (int column = max(left, 0); column < right; column++) {
            const Place from = place_of(own.picture, row, down.inputs, column, across.inputs, at.channel);
            const auto values = load<LANES>(from.in(x, x_pitch));
            const int tap = (row - top) * across.size + column - left;
#pragma unroll
            for (int i = 0; i < LANES; i++) {
                taps[i] = values[i] > best[i] ? tap : taps[i];
                best[i] = fmaxf(best[i], values[i]);
            }
        }
    }
    store(at.in(y, y_pitch), best);
    if (!notes_winners) return;
    Pack<Winner, LANES> noted;
#pragma unroll
    for (int i = 0; i < LANES; i++) note_tap(taps[i], noted[i]);
    *reinterpret_cast<Pack<Winner, LANES>*>(at.in(winners, winners_pitch)) = noted;
}

template <typename DY, typename Winner, typename DX, int LANES>
__global__ void max_pool_backward(
    const DY* __restrict__ dy, int dy_pitch, const Winner* __restrict__ winners, int winners_pitch,
    DX* dx, int dx_pitch, Packs packs, Axis down, Axis across, bool add) {
    if (!packs.has_own()) return;
    const Place at = packs.own<LANES>();
    const Pixel own(at.pixel, down.inputs, across.inputs);
    const int left = across.first_reader(own.column), right = across.last_reader(own.column);
    const int top = down.first_reader(own.row), bottom = down.last_reader(own.row);
    Pack<float, LANES> sums = {};
    for (int row = top; row <= bottom; row++) {
#pragma unroll 2
        for (int column = left; column <= right; column++) {
            const Place from = place_of(own.picture, row, down.outputs, column, across.outputs, at.channel);
            const auto won = fetch<LANES>(from.in(winners, winners_pitch));
            const auto deltas = load<LANES>(from.in(dy, dy_pitch));
            const int tap = (own.row - down.start(row)) * across.size + own.column - across.start(column);
#pragma unroll
            for (int i = 0; i < LANES; i++) sums[i] += tap_in(won[i]) == tap ? deltas[i] : 0.0f;
        }
    }
    store(at.in(dx, dx_pitch), sums, add);
}

// In these two, the larger map is the input of the axes.
template <typename X, typename Y, int LANES>
__global__ void repeat_pixels(
    const X* x, int x_pitch, Y* y, int y_pitch, Packs packs, Axis down, Axis across, float factor,
    bool add) {
    if (!packs.has_own()) return;
    const Place at = packs.own<LANES>();
    const Pixel own(at.pixel, down.inputs, across.inputs);
    const int row = own.row / down.size, column = own.column / across.size;
    const Place from = place_of(own.picture, row, down.outputs, column, across.outputs, at.channel);
    store(at.in(y, y_pitch), times(load<LANES>(from.in(x, x_pitch)), factor), add);
}

template <typename X, typename Y, int LANES>
__global__ void sum_blocks(
    const X* __restrict__ x, int x_pitch, Y* y, int y_pitch, Packs packs, Axis down, Axis across,
    float factor, bool add) {
    if (!packs.has_own()) return;
    const Place at = packs.own<LANES>();
    const Pixel own(at.pixel, down.outputs, across.outputs);
    Pack<float, LANES> sums = {};
    for (int row = down.start(own.row); row < down.start(own.row + 1); row++) {
#pragma unroll 2
        for (int column = across.start(own.column); column < across.start(own.column + 1); column++) {
            const Place from = place_of(own.picture, row, down.inputs, column, across.inputs, at.channel);
            sums = plus(sums, load<LANES>(from.in(x, x_pitch)));
        }
    }
    store(at.in(y, y_pitch), times(sums, factor), add);
}
