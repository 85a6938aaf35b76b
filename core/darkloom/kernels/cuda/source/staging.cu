#include "activations.cuh"

struct Extent {
    int height, width, channels, pitch;
};

// A thread for each pack of the target, whose pixel (top, left) is the source's first. What the
// source does not have is zero. `in_packs` says that the source too can be read a pack at a time.
template <typename From, typename To, int LANES>
__global__ void carry(
    const From* source, Extent from, bool in_packs, To* target, Extent to, int count,
    int top, int left, const float* biases, FusedActivation act, bool add
) {
    if (thread_index() >= count) return;
    const unsigned index = thread_index(), packs = to.channels / LANES;
    const unsigned pixel = index / packs, line = pixel / to.width, picture = line / to.height;
    const int channel = index % packs * LANES;
    const int row = (int)(line % to.height) - top, column = (int)(pixel % to.width) - left;
    Pack<float, LANES> values = {};
    if (row >= 0 && row < from.height && column >= 0 && column < from.width) {
        const From* found =
            source + (((long long)picture * from.height + row) * from.width + column) * from.pitch;
        if (in_packs) {
            if (channel < from.channels) values = load<LANES>(found + channel);
        } else {
#pragma unroll
            for (int i = 0; i < LANES; i++)
                if (channel + i < from.channels) values[i] = widened(found[channel + i]);
        }
    }
    if (biases) {
        const Pack<float, LANES> bias = load<LANES>(biases + channel);
#pragma unroll
        for (int i = 0; i < LANES; i++) values[i] += bias[i];
    }
    store(target + (long long)pixel * to.pitch + channel, value_at(values, act), add);
}
