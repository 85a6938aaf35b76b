// Darknet's negative gradient for a predicted box, as in portable/yolo_box_delta.py.

// What a slot's outputs lack to give the truth.
__device__ inline void box_error(const Head& head, Slot slot, const float* own, const float* anchor,
                                 const Box& truth, float* neg_grad) {
#pragma unroll
    for (int axis = 0; axis < 2; axis++) {
        const float ratio = truth.size[axis] / anchor[axis];
        neg_grad[axis] = fmaf(truth.centre[axis], head.cells[axis], -slot.cell[axis]) - own[axis];
        neg_grad[2 + axis] = (head.new_coords ? sqrtf(ratio / 4) : logf(ratio)) - own[2 + axis];
    }
}

// Darknet lets the intersection of boxes that lie apart go on through zero.
__device__ inline float signed_intersection(const BoxPair& pair) {
    return pair.shared(0) * pair.shared(1);
}

__device__ inline float signed_union(const BoxPair& pair) {
    return pair.a.area() + pair.b.area() - signed_intersection(pair);
}

// The derivative as an axis's high edge moves up, and its low edge up (`low` 1) or down (-1).
__device__ inline float edges_neg_grad(const BoxPair& pair, int kind, int axis, int low) {
    const float intersection = signed_intersection(pair), united = signed_union(pair);
    const float above = pair.a.high(axis) - pair.b.high(axis);
    const float below = pair.b.low(axis) - pair.a.low(axis);
    const float d_intersection = ((above < 0) - low * (below < 0)) * pair.shared(1 - axis);
    const float d_union = (1 - low) * pair.a.size[1 - axis] - d_intersection;
    // Dividing twice, for the square of a wild prediction's area would overflow.
    float neg_grad = (d_intersection - intersection / united * d_union) / united;
    if (united <= 0 || (kind != IOU && pair.apart())) neg_grad = 0;
    if (kind != GIOU) return neg_grad;
    const float hull = pair.hull(0) * pair.hull(1);
    const float d_hull = ((above > 0) - low * (below > 0)) * pair.hull(1 - axis);
    return neg_grad + (d_union - united / hull * d_hull) / hull;
}

__device__ inline void overlap_delta(const Head& head, const float* own, const BoxPair& pair,
                                     int kind, float* neg_grad) {
    const float fit = signed_intersection(pair) / (signed_union(pair) + TINY);
#pragma unroll
    for (int axis = 0; axis < 2; axis++) {
        float centre = edges_neg_grad(pair, kind, axis, 1), size = edges_neg_grad(pair, kind, axis, -1);
        if (kind == DIOU || kind == CIOU) {
            const int past_high = pair.a.high(axis) > pair.b.high(axis);
            const int past_low = pair.a.low(axis) < pair.b.low(axis);
            const float diagonal = pair.diagonal();
            const float stretch = pair.hull(axis) * pair.distance() / diagonal;
            centre += 2 * pair.offset(axis) / diagonal - 2 * stretch * (past_high - past_low);
            size += stretch * (past_high + past_low);
        }
        if (kind == CIOU) size += (axis ? -1 : 1) * pair.turn(fit) * pair.a.size[1 - axis];
        neg_grad[axis] = centre;
        neg_grad[2 + axis] = head.new_coords ? size : size * expf(at_most(own[2 + axis], 30));
    }
}
