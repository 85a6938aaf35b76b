// A YOLO head's map as slots, one for each anchor of each cell.
//
// The losses give every slot to one thread, which goes through its picture's truths in their
// order. No two threads write the same delta, so truths that share a slot always resolve alike.

constexpr int OBJECTNESS = 4, FIRST_CLASS = 5;

// See head_record in heads.py.
struct Head {
    int cells[2], anchors, classes, pitch, new_coords;
    float scale_xy;

    __device__ int fields() const { return FIRST_CLASS + classes; }
    __device__ int slots() const { return cells[0] * cells[1] * anchors; }
};

struct Slot {
    int cell[2], anchor;
};

__device__ inline Slot slot_at(const Head& head, int index) {
    const int pixel = index / head.anchors;
    return {{pixel % head.cells[0], pixel / head.cells[0]}, index % head.anchors};
}

__device__ inline const float* fields_at(const Head& head, const float* x, int picture, int index) {
    const long long pixel = ((long long)picture * head.slots() + index) / head.anchors;
    return x + pixel * head.pitch + index % head.anchors * head.fields();
}

__device__ inline float logistic(float x) { return 1 / (1 + expf(-x)); }

// Unlike fminf, it lets a NaN through, so that a diverged network shows in the cost.
__device__ inline float at_most(float value, float most) { return value > most ? most : value; }

// From the head's output for a slot.
__device__ inline Box box_of(const Head& head, Slot slot, const float* own, const float* anchor) {
    Box box;
#pragma unroll
    for (int axis = 0; axis < 2; axis++) {
        const float size = own[2 + axis];
        const float growth = head.new_coords ? square(2 * size) : expf(at_most(size, 30));
        box.centre[axis] = (slot.cell[axis] + own[axis]) / head.cells[axis];
        box.size[axis] = growth * anchor[axis];
    }
    return box;
}

// The first of the anchors that fit the box's shape best.
__device__ inline int best_anchor(const float* anchors, int count, const Box& box) {
    int best = 0;
    float most = -1;
    for (int index = 0; index < count; index++) {
        const float iou = BoxPair{centred(anchors + 2 * index), centred(box.size)}.iou();
        if (iou > most) best = index, most = iou;
    }
    return best;
}

// One picture's truths. A row of no width is padding, wherever it lies.
struct Truths {
    const float* rows;
    int count, columns;

    __device__ bool is_used(int row) const { return rows[row * columns + 2] > 0; }
    __device__ int label(int row) const { return (int)rows[row * columns + 4]; }
    __device__ Box box(int row) const {
        const float* it = rows + row * columns;
        return {{it[0], it[1]}, {it[2], it[3]}};
    }
};

// Those of picture blockIdx.y, less the padding at their end. The whole block must call it.
__device__ inline Truths own_truths(const float* truth, int rows, int columns) {
    __shared__ int count;
    const Truths all = {truth + (long long)blockIdx.y * rows * columns, rows, columns};
    int end = 0;
    for (int row = threadIdx.x; row < rows; row += THREADS)
        if (all.is_used(row)) end = row + 1;
    if (threadIdx.x == 0) count = 0;
    __syncthreads();
    if (end) atomicMax(&count, end);
    __syncthreads();
    return {all.rows, count, columns};
}

// Zeroes the deltas of the block's slots, and returns this thread's. The whole block must call it.
__device__ inline float* cleared_deltas(const Head& head, float* delta) {
    const int first = blockIdx.x * THREADS;
    const int count = min(THREADS, head.slots() - first) * head.fields();
    delta += ((long long)blockIdx.y * head.slots() + first) * head.fields();
    for (int index = threadIdx.x; index < count; index += THREADS) delta[index] = 0;
    __syncthreads();
    return delta + threadIdx.x * head.fields();
}

// Blocks leave their sums for a last kernel to add up, which unlike atomics gives the same bits
// every time. The whole block must call these.
__device__ inline void leave_sum(float value, float* sums, int table = 0) {
    const float sum = block_sum(value);
    if (threadIdx.x == 0) sums[(table * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x] = sum;
}

__device__ inline float total_of(const float* sums, int count) {
    float total = 0;
    for (int index = threadIdx.x; index < count; index += THREADS) total += sums[index];
    return block_sum(total);
}
