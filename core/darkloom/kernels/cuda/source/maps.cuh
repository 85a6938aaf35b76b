// How threads are laid over maps: see maps.py. A map is a pointer and a pitch.
// Many kernels are asked to work in place, so maps are not __restrict__.
struct Place {
    long long pixel;
    int channel;

    template <typename T>
    __device__ T* in(T* map, int pitch) const { return map + pixel * pitch + channel; }
};

struct Packs {
    long long total;
    int per_pixel;

    __device__ bool has_own() const { return thread_index() < total; }

    template <int LANES>
    __device__ Place own() const {
        const long long index = thread_index(), pixel = index / per_pixel;
        return {pixel, int(index - pixel * per_pixel) * LANES};
    }
};

// Reading and widening apart, so that a thread can have many reads under way in few registers.
template <int LANES, typename T>
__device__ inline Pack<T, LANES> fetch(const T* from) {
    return *reinterpret_cast<const Pack<T, LANES>*>(from);
}

template <typename First, typename Second, int LANES>
struct Pair {
    Pack<First, LANES> first;
    Pack<Second, LANES> second;
};

constexpr int PIXELS_AT_ONCE = 4;

struct Columns {
    int pixels, channels, run;

    // Past `channels` in the spare threads of the last strip.
    template <int LANES>
    __device__ int own_channel() const { return (blockIdx.x * blockDim.x + threadIdx.x) * LANES; }

    __device__ int pixels_in(int part) const { return min(run, pixels - part * run); }

    __device__ long long first_pixel() const { return (long long)blockIdx.y * run; }

    // Calls use(place, read(place)) for each of this thread's pixels, reading several ahead.
    template <typename Read, typename Use>
    __device__ void walk(int channel, Read read, Use use) const {
        const int count = pixels_in(blockIdx.y), rows = blockDim.y;
        for (int row = threadIdx.y; row < count; row += PIXELS_AT_ONCE * rows) {
            const auto place = [&](int i) { return Place{first_pixel() + (row + i * rows), channel}; };
            decltype(read(Place{})) held[PIXELS_AT_ONCE];
#pragma unroll
            for (int i = 0; i < PIXELS_AT_ONCE; i++)
                if (row + i * rows < count) held[i] = read(place(i));
#pragma unroll
            for (int i = 0; i < PIXELS_AT_ONCE; i++)
                if (row + i * rows < count) use(place(i), held[i]);
        }
    }
};

// Adds up the rows of a block, always in the same order. The threads of row 0 get the sums.
// Every thread must call it, and only once.
template <int COUNT>
__device__ inline void sum_rows(float (&values)[COUNT]) {
    __shared__ float passed[COUNT][THREADS];
    const int thread = threadIdx.y * blockDim.x + threadIdx.x;
    for (int rows = blockDim.y; rows > 1;) {
        const int kept = (rows + 1) / 2;
        if (threadIdx.y >= kept && threadIdx.y < rows) {
#pragma unroll
            for (int i = 0; i < COUNT; i++) passed[i][thread] = values[i];
        }
        __syncthreads();  // One is enough, since each row writes once, to a place of its own.
        if (threadIdx.y + kept < rows) {
#pragma unroll
            for (int i = 0; i < COUNT; i++) values[i] += passed[i][thread + kept * blockDim.x];
        }
        rows = kept;
    }
}

template <int LANES>
__device__ inline Pack<float, LANES> pack_of(const float* values) {
    Pack<float, LANES> pack;
#pragma unroll
    for (int i = 0; i < LANES; i++) pack[i] = values[i];
    return pack;
}

template <int LANES>
__device__ inline Pack<float, LANES> times(Pack<float, LANES> values, float factor) {
#pragma unroll
    for (int i = 0; i < LANES; i++) values[i] *= factor;
    return values;
}

template <int LANES>
__device__ inline Pack<float, LANES> times(Pack<float, LANES> values, Pack<float, LANES> factors) {
#pragma unroll
    for (int i = 0; i < LANES; i++) values[i] *= factors[i];
    return values;
}

template <int LANES>
__device__ inline Pack<float, LANES> plus(Pack<float, LANES> values, Pack<float, LANES> others) {
#pragma unroll
    for (int i = 0; i < LANES; i++) values[i] += others[i];
    return values;
}
