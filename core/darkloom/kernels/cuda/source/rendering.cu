// Augmented pictures, from a table of transforms. training/renderer.py is the definition.

constexpr int CORNERS = 4;

struct Colour {
    float blue, green, red;

    __device__ void add(Colour other, float weight) {
        blue += weight * other.blue, green += weight * other.green, red += weight * other.red;
    }
    __device__ float mixed(const float* shares) const {
        return fminf(fmaxf(shares[0] * blue + shares[1] * green + shares[2] * red, 0), 255);
    }
};

// cuda/rendering.py has the same fields in the same order.
struct Transform {
    long long offset;
    int is_kept, pitch;
    int left, top, right, bottom;
    int columns, rows, across, down;
    float warp[6], colours[9];
};

__device__ inline Colour block_mean(const Transform& it, const unsigned char* view, int column,
                                    int row) {
    int blue = 0, green = 0, red = 0;
    view += (long long)row * it.down * it.pitch + 3 * column * it.across;
    for (int i = 0; i < it.down; i++, view += it.pitch)
        for (int j = 0; j < 3 * it.across; j += 3)
            blue += view[j], green += view[j + 1], red += view[j + 2];
    const float share = 1.0f / (it.across * it.down);
    return {share * blue, share * green, share * red};
}

// Bilinear, between the centres of blocks.
__device__ inline Colour sample(const Transform& it, const unsigned char* view, float u, float v,
                                Colour border) {
    const int left = floorf(u), top = floorf(v);
    Colour sum = {};
#pragma unroll
    for (int neighbour = 0; neighbour < 4; neighbour++) {
        const int column = left + neighbour % 2, row = top + neighbour / 2;
        const bool is_inside = column >= 0 && column < it.columns && row >= 0 && row < it.rows;
        const float weight = (1 - fabsf(column - u)) * (1 - fabsf(row - v));
        sum.add(is_inside ? block_mean(it, view, column, row) : border, weight);
    }
    return sum;
}

// A thread for each pixel of canvas blockIdx.y.
__global__ void render(const Transform* __restrict__ table, const unsigned char* __restrict__ kept,
                      const unsigned char* __restrict__ passing, Colour border,
                      unsigned char* __restrict__ canvases, int width, int height, int channels) {
    const int pixel = thread_index();
    if (pixel >= width * height) return;
    const int x = pixel % width, y = pixel / width;
    const Transform* first = table + blockIdx.y * CORNERS;
    const Transform& it = first[(x >= first->right) + 2 * (y >= first->bottom)];
    const unsigned char* view = (it.is_kept ? kept : passing) + it.offset;
    const float u = it.warp[0] * (x - it.left) + it.warp[1] * (y - it.top) + it.warp[2];
    const float v = it.warp[3] * (x - it.left) + it.warp[4] * (y - it.top) + it.warp[5];
    const Colour seen = sample(it, view, u, v, border);
    const float blue = seen.mixed(it.colours), green = seen.mixed(it.colours + 3);
    const float red = seen.mixed(it.colours + 6);
    canvases += ((long long)blockIdx.y * width * height + pixel) * channels;
    if (channels == 1) {
        *canvases = rintf(0.114f * blue + 0.587f * green + 0.299f * red);
        return;
    }
    canvases[0] = rintf(blue), canvases[1] = rintf(green), canvases[2] = rintf(red);
}
