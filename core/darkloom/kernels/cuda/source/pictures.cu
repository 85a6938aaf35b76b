// From pictures of bytes to a network's input.

constexpr float BYTE_SHARE = 1.0f / 255;

// A thread for each number of picture blockIdx.y, so that a warp's writes are neighbours.
template <typename Y>
__global__ void unpack_pictures(const unsigned char* pictures, int pixels, int colours, Y* y,
                                int channels, int pitch) {
    const unsigned index = thread_index();
    const int channel = index % channels;
    if (index / channels >= pixels) return;
    const long long pixel = (long long)blockIdx.y * pixels + index / channels;
    const float value = channel < colours ? pictures[(pixel + 1) * colours - 1 - channel] : 0;
    narrow(value * BYTE_SHARE, y[pixel * pitch + channel]);
}

// See portable/resizing.py.
struct Resampling {
    int block, blocks, outputs, margin;
    float span;

    __device__ float start(int output) const {
        const float centre = (output + 0.5f) * blocks / outputs;
        return fminf(fmaxf(centre - span / 2, 0), blocks - span);
    }
    __device__ int first_pixel(float start) const { return (int)start * block; }
    __device__ int end_pixel(float start) const {
        return min((int)ceilf(start + span), blocks) * block;
    }
    // Not yet divided by `span * block`.
    __device__ float weight(float start, int pixel) const {
        const int index = pixel / block;
        return fminf(start + span, index + 1) - fmaxf(start, index);
    }
};

// A thread for each pixel of `y`.
template <typename Y>
__global__ void fit_picture(const unsigned char* picture, int picture_width, int view_left,
                            int view_top, Resampling across, Resampling down, Y* y, int width,
                            int height, int channels, int pitch) {
    const long long pixel = thread_index();
    if (pixel >= (long long)height * width) return;
    const int row = pixel / width - down.margin, column = pixel % width - across.margin;
    y += pixel * pitch;
    if (row < 0 || row >= down.outputs || column < 0 || column >= across.outputs) {
        for (int channel = 0; channel < channels; channel++) narrow(0.5f, y[channel]);
        return;
    }
    const float top = down.start(row), left = across.start(column);
    float sums[3] = {};
    for (int i = down.first_pixel(top); i < down.end_pixel(top); i++) {
        const unsigned char* line =
            picture + 3 * ((long long)(view_top + i) * picture_width + view_left);
        for (int j = across.first_pixel(left); j < across.end_pixel(left); j++) {
            const float weight = down.weight(top, i) * across.weight(left, j);
#pragma unroll
            for (int k = 0; k < 3; k++) sums[k] += weight * line[3 * j + k];
        }
    }
    const float share = BYTE_SHARE / (down.span * down.block * across.span * across.block);
    if (channels == 1) {
        narrow(share * (0.114f * sums[0] + 0.587f * sums[1] + 0.299f * sums[2]), *y);
        return;
    }
#pragma unroll
    for (int k = 0; k < 3; k++) narrow(share * sums[2 - k], y[k]);
}
