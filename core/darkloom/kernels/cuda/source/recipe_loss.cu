// portable/recipe_loss.py, in which the formulas are explained.
#include "boxes.cuh"
#include "slots.cuh"

struct Rules {
    float box_weight, anchor_ratio;
    // The anchors of all heads lie in one table, and this head's begin at `first_anchor`.
    int all_anchors, first_anchor;
};

__device__ inline bool suits(const Rules& rules, const float* anchors, int anchor, const Box& box) {
    const int index = rules.first_anchor + anchor;
    const float* sides = anchors + 2 * index;
    const float across = fmaxf(box.size[0] / sides[0], sides[0] / box.size[0]);
    const float down = fmaxf(box.size[1] / sides[1], sides[1] / box.size[1]);
    return fmaxf(across, down) < rules.anchor_ratio ||
           best_anchor(anchors, rules.all_anchors, box) == index;
}

// Along one axis, a centre's own cell and the nearer neighbour, which may lie outside the map.
struct Reach {
    int home, beside;
};

// A rounded product could cross into the next cell, but the sign of a fused one is exact.
__device__ inline Reach reach_of(float centre, int cells) {
    float home = floorf(centre * cells);
    if (fmaf(centre, cells, -home) < 0) home -= 1;
    home = fminf(fmaxf(home, 0), cells - 1);
    return {(int)home, (int)home + (fmaf(centre, cells, -(home + 0.5f)) < 0 ? -1 : 1)};
}

__device__ inline bool reaches(const Head& head, const Box& box, Slot slot) {
    const Reach x = reach_of(box.centre[0], head.cells[0]);
    const Reach y = reach_of(box.centre[1], head.cells[1]);
    if (slot.cell[0] == x.home) return slot.cell[1] == y.home || slot.cell[1] == y.beside;
    return slot.cell[0] == x.beside && slot.cell[1] == y.home;
}

// A block for each picture.
__global__ void count_positives(const float* truth, int rows, int columns, const float* anchors,
                                Head head, Rules rules, float* counts) {
    const Truths truths = own_truths(truth, rows, columns);
    int count = 0;
    for (int row = threadIdx.x; row < truths.count; row += THREADS) {
        if (!truths.is_used(row)) continue;
        const Box box = truths.box(row);
        int cells = 1;
#pragma unroll
        for (int axis = 0; axis < 2; axis++) {
            const int beside = reach_of(box.centre[axis], head.cells[axis]).beside;
            cells += beside >= 0 && beside < head.cells[axis];
        }
        for (int anchor = 0; anchor < head.anchors; anchor++)
            count += cells * suits(rules, anchors, anchor, box);
    }
    leave_sum(count, counts);
}

__device__ inline float cross_entropy(float logit, float target) {
    return fmaxf(logit, 0) - logit * target + log1pf(expf(-fabsf(logit)));
}

// Also gives the derivative of each of the box's four numbers by its own logit.
__device__ inline Box predict(const Head& head, Slot slot, const float* logits,
                              const float* anchor, float* slopes) {
    float own[4];
#pragma unroll
    for (int axis = 0; axis < 2; axis++) {
        const float squashed = logistic(logits[axis]), size = logits[2 + axis];
        own[axis] = squashed * head.scale_xy - (head.scale_xy - 1) / 2;
        own[2 + axis] = head.new_coords ? logistic(size) : at_most(size, 8);
        slopes[axis] = squashed * (1 - squashed) * head.scale_xy / head.cells[axis];
    }
    const Box box = box_of(head, slot, own, anchor);
#pragma unroll
    for (int axis = 0; axis < 2; axis++)
        slopes[2 + axis] = box.size[axis] * (head.new_coords ? 2 * (1 - own[2 + axis]) : 1);
    return box;
}

__device__ inline void ciou_gradient(const BoxPair& pair, float* gradient) {
    const float iou = pair.iou(), united = pair.united(), diagonal = pair.diagonal();
    const float turn = pair.turn(iou) / (square(pair.a.size[0]) + square(pair.a.size[1]) + TINY);
#pragma unroll
    for (int axis = 0; axis < 2; axis++) {
        const float inside = pair.apart() ? 0 : pair.shared(1 - axis) * (1 + iou) / united;
        const float outside = 2 * pair.hull(axis) * pair.distance() / diagonal;
        const float low = pair.a.low(axis) > pair.b.low(axis) ? inside : outside;
        const float high = pair.a.high(axis) < pair.b.high(axis) ? inside : outside;
        const float reshape = (axis ? -turn : turn) - iou / united;
        gradient[axis] = high - low + 2 * pair.offset(axis) / diagonal;
        gradient[2 + axis] = (high + low) / 2 + reshape * pair.a.size[1 - axis];
    }
}

// Adds `share` of each negative gradient to the slot's deltas, and returns the slot's cost.
__device__ inline float assign_slot(const Head& head, const Rules& rules, const Truths& truths,
                                   const float* anchors, Slot slot, const float* logits,
                                   float share, float* delta) {
    const float* anchor = anchors + 2 * (rules.first_anchor + slot.anchor);
    float cost = 0, fit = 0;
    for (int row = 0; row < truths.count; row++) {
        const Box box = truths.box(row);
        if (!truths.is_used(row) || !reaches(head, box, slot)) continue;
        if (!suits(rules, anchors, slot.anchor, box)) continue;
        float slopes[4], gradient[4];
        const BoxPair pair = {predict(head, slot, logits, anchor, slopes), box};
        ciou_gradient(pair, gradient);
#pragma unroll
        for (int i = 0; i < 4; i++) delta[i] += share * rules.box_weight * gradient[i] * slopes[i];
        cost += rules.box_weight * (1 - pair.overlap(CIOU));
        fit = fmaxf(fit, pair.iou());
        const int true_field = FIRST_CLASS + truths.label(row);
        for (int field = FIRST_CLASS; field < head.fields(); field++) {
            delta[field] += share * ((field == true_field) - logistic(logits[field]));
            cost += cross_entropy(logits[field], field == true_field);
        }
    }
    delta[OBJECTNESS] = share * (fit - logistic(logits[OBJECTNESS]));
    return cost + cross_entropy(logits[OBJECTNESS], fit);
}

// `counts` holds the positives of every head and picture.
__global__ void assign_recipe(const float* __restrict__ x, const float* __restrict__ truth, int rows,
                             int columns, const float* __restrict__ anchors, Head head, Rules rules,
                             const float* counts, int heads, float* delta, float* costs) {
    const float share = 1 / fmaxf(total_of(counts, heads * gridDim.y), gridDim.y);
    const Truths truths = own_truths(truth, rows, columns);
    float* own_delta = cleared_deltas(head, delta);
    const int index = thread_index();
    float cost = 0;
    if (index < head.slots()) {
        const Slot slot = slot_at(head, index);
        const float* logits = fields_at(head, x, blockIdx.y, index);
        cost = assign_slot(head, rules, truths, anchors, slot, logits, share, own_delta);
    }
    leave_sum(share * cost, costs);
}

__global__ void add_costs(const float* costs, int count, float* cost) {
    const float total = total_of(costs, count);
    if (threadIdx.x == 0) *cost = total;
}
