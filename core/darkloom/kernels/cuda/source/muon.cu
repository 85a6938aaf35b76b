// See portable/muon.py. A block works out one tile of one matrix product.
constexpr int TILE = 32, BANDS = THREADS / TILE, OWN_ROWS = TILE / BANDS;

// Seen as tall, whichever way it is stored.
struct Matrix {
    int start, square_start, rows, columns, row_pitch, column_pitch;
    float gain, decay;
};

struct Tile {
    int matrix, row, column;
};

struct Quintic {
    float a, b, c, least_squares;
    int normalises;
};

struct Operand {
    const float* data;
    int rows, columns, row_pitch, column_pitch;

    __device__ float at(int row, int column) const {
        return row < rows && column < columns ? data[row * row_pitch + column * column_pitch] : 0;
    }
    __device__ Operand turned() const { return {data, columns, rows, column_pitch, row_pitch}; }
};

__device__ inline Operand tall(const Matrix& it, const float* flat) {
    return {flat + it.start, it.rows, it.columns, it.row_pitch, it.column_pitch};
}

__device__ inline Operand square(const Matrix& it, const float* flat) {
    return {flat + it.square_start, it.columns, it.columns, it.columns, 1};
}

// Calls use(row, column, sum) for this thread's entries of `scale` times left @ right.
// The whole block must call it.
template <typename Use>
__device__ inline void multiply(Operand left, Operand right, Tile tile, float scale, Use use) {
    __shared__ float lefts[TILE][TILE], rights[TILE][TILE];
    const int lane = threadIdx.x % TILE, band = threadIdx.x / TILE;
    float sums[OWN_ROWS] = {};
    for (int first = 0; first < left.columns; first += TILE) {
        for (int row = band; row < TILE; row += BANDS) {
            lefts[row][lane] = scale * left.at(tile.row + row, first + lane);
            rights[row][lane] = right.at(first + row, tile.column + lane);
        }
        __syncthreads();
        for (int k = 0; k < TILE; k++)
#pragma unroll
            for (int i = 0; i < OWN_ROWS; i++) sums[i] += lefts[band + i * BANDS][k] * rights[k][lane];
        __syncthreads();
    }
#pragma unroll
    for (int i = 0; i < OWN_ROWS; i++) {
        const int row = tile.row + band + i * BANDS, column = tile.column + lane;
        if (row < left.rows && column < right.columns) use(row, column, sums[i]);
    }
}

__global__ void gram(const Matrix* matrices, const Tile* tiles, const float* x, float* grams) {
    const Tile tile = tiles[blockIdx.x];
    const Matrix it = matrices[tile.matrix];
    multiply(tall(it, x).turned(), tall(it, x), tile, 1, [&](int row, int column, float sum) {
        grams[it.square_start + row * it.columns + column] = sum;
    });
}

// The first step also scales the matrix to a length of 1, which the trace of its gram gives.
__global__ void polynomial(
    const Matrix* matrices, const Tile* tiles, const float* grams, Quintic quintic, float* factors) {
    const Tile tile = tiles[blockIdx.x];
    const Matrix it = matrices[tile.matrix];
    const Operand own = square(it, grams);
    float share = 1;
    if (quintic.normalises) {
        float trace = 0;
        for (int i = threadIdx.x; i < it.columns; i += THREADS) trace += own.at(i, i);
        share = 1 / (block_sum(trace) + quintic.least_squares);
    }
    multiply(own, own, tile, share, [&](int row, int column, float sum) {
        const float bent = share * (quintic.b * own.at(row, column) + quintic.c * sum);
        const float factor = quintic.a * (row == column) + bent;
        factors[it.square_start + row * it.columns + column] = sqrtf(share) * factor;
    });
}

// The last step moves the weights in `y`. The others write their result there.
__global__ void apply(
    const Matrix* matrices, const Tile* tiles, const float* x, const float* factors, float* y,
    const float* controls, bool is_last) {
    const Tile tile = tiles[blockIdx.x];
    const Matrix it = matrices[tile.matrix];
    multiply(tall(it, x), square(it, factors), tile, 1, [&](int row, int column, float sum) {
        float& own = y[it.start + row * it.row_pitch + column * it.column_pitch];
        own = is_last ? own + controls[0] * (it.gain * sum - it.decay * own) : sum;
    });
}
