// Ours is a matrix with a row for each tap and channel, and a column for each filter. Theirs is
// its transpose, in which each tap has room for `width` channels. A block turns one tile over in
// shared memory, so that both are read and written along their rows.
constexpr int TILE = 32;

__device__ inline long long their_place(int row, int filter, int taps, int channels, int width) {
    return ((long long)filter * taps + row / channels) * width + row % channels;
}

template <typename T>
__global__ void lay_out_filters(
    const float* ours, T* theirs, int taps, int channels, int filters, int width
) {
    __shared__ float tile[TILE][TILE + 1];  // The odd length spreads a column over the banks.
    const int first_row = blockIdx.x * TILE, first_filter = blockIdx.y * TILE;
    const int lane = threadIdx.x % TILE, rows = taps * channels;
    for (int line = threadIdx.x / TILE; line < TILE; line += THREADS / TILE) {
        const int row = first_row + line, filter = first_filter + lane;
        if (row < rows && filter < filters)
            tile[line][lane] = ours[(long long)row * filters + filter];
    }
    __syncthreads();
    for (int line = threadIdx.x / TILE; line < TILE; line += THREADS / TILE) {
        const int row = first_row + lane, filter = first_filter + line;
        if (row < rows && filter < filters)
            narrow(tile[lane][line], theirs[their_place(row, filter, taps, channels, width)]);
    }
}

template <typename T>
__global__ void add_filter_gradient(
    float* ours, const T* theirs, int taps, int channels, int filters, int width
) {
    __shared__ float tile[TILE][TILE + 1];
    const int first_row = blockIdx.x * TILE, first_filter = blockIdx.y * TILE;
    const int lane = threadIdx.x % TILE, rows = taps * channels;
    for (int line = threadIdx.x / TILE; line < TILE; line += THREADS / TILE) {
        const int row = first_row + lane, filter = first_filter + line;
        if (row < rows && filter < filters)
            tile[lane][line] = widened(theirs[their_place(row, filter, taps, channels, width)]);
    }
    __syncthreads();
    for (int line = threadIdx.x / TILE; line < TILE; line += THREADS / TILE) {
        const int row = first_row + line, filter = first_filter + lane;
        if (row < rows && filter < filters)
            ours[(long long)row * filters + filter] += tile[line][lane];
    }
}
