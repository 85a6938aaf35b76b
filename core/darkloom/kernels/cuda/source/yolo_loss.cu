// portable/yolo_loss.py, in which the rules are explained.
#include "boxes.cuh"
#include "slots.cuh"
#include "yolo_box_delta.cuh"

constexpr float CONFIDENT_CLASS = 0.25f;

// See _rules_record in yolo_loss.py.
struct Rules {
    float ignore_thresh, truth_thresh, iou_thresh, iou_normalizer, obj_normalizer, cls_normalizer,
        max_delta, label_smooth_eps;
    int iou_thresh_kind, iou_loss, objectness_smooth, focal_loss, weighs_classes, all_anchors;
};

// What every block adds up, each in a table of its own.
enum Sum { RESPONSIBLE, IOUS, MISFITS, BOX_SQUARES, SCORE_SQUARES, SUMS };

__device__ inline float focus(float q) {
    q += 1e-15f;
    return 0.5f * (1 - q) * (1 - q - 2 * q * logf(q));
}

struct Tables {
    const float* anchors;
    const int* mask;
    const int* class_map;
    const float* class_weights;
};

// All that one slot learns.
struct Assignment {
    Head head;
    Rules rules;
    Tables tables;
    Truths truths;
    Slot slot;
    const float* own;
    float* delta;
    bool has_classes = false;

    __device__ const float* anchor() const { return tables.anchors + 2 * tables.mask[slot.anchor]; }
    __device__ Box predicted() const { return box_of(head, slot, own, anchor()); }
    __device__ int label(int row) const { return tables.class_map[truths.label(row)]; }
    __device__ float weight(int row) const { return tables.class_weights[label(row)]; }

    __device__ void assign_background() {
        const Box box = predicted();
        float best = -1;
        int best_row = -1;
        for (int row = 0; row < truths.count; row++) {
            const float iou = BoxPair{box, truths.box(row)}.iou();
            if (truths.is_used(row) && iou > best) best = iou, best_row = row;
        }
        float shortfall = -own[OBJECTNESS];
        if (best_row >= 0 && best > rules.ignore_thresh && is_confident())
            shortfall = rules.objectness_smooth ? best - own[OBJECTNESS] : 0;
        delta[OBJECTNESS] = rules.obj_normalizer * shortfall;
        if (best_row >= 0 && rules.truth_thresh < 1 && best > rules.truth_thresh)
            promote(best_row, best);
    }

    __device__ void assign_truths(float* sums) {
        for (int row = 0; row < truths.count; row++) {
            if (!truths.is_used(row) || !is_responsible(truths.box(row))) continue;
            const BoxPair pair = assign_box(row);
            sums[RESPONSIBLE] += 1;
            sums[IOUS] += pair.iou();
            sums[MISFITS] += 1 - pair.overlap(rules.iou_loss == GIOU ? GIOU : IOU);
            if (!rules.objectness_smooth || delta[OBJECTNESS] == 0)
                delta[OBJECTNESS] = weight(row) * rules.obj_normalizer * (1 - own[OBJECTNESS]);
            assign_classes(row);
        }
    }

    // Shares the box's delta among the classes that the slot learns, and measures all deltas.
    __device__ void finish(float* sums) {
        sums[SCORE_SQUARES] = square(delta[OBJECTNESS]);
        if (!has_classes) return;
        int labels = 0;
        for (int field = FIRST_CLASS; field < head.fields(); field++) {
            labels += delta[field] > 0;
            sums[SCORE_SQUARES] += square(delta[field]);
        }
        const bool shares = rules.iou_thresh < 1 && delta[OBJECTNESS] != 0 && labels > 1;
        for (int field = 0; field < OBJECTNESS; field++) {
            if (shares) delta[field] /= labels;
            sums[BOX_SQUARES] += square(delta[field]);
        }
    }

    __device__ bool is_confident() const {
        for (int field = FIRST_CLASS; field < head.fields(); field++)
            if (own[field] > CONFIDENT_CLASS) return true;
        return false;
    }

    __device__ bool is_responsible(const Box& box) const {
#pragma unroll
        for (int axis = 0; axis < 2; axis++) {
            const int cells = head.cells[axis];
            const float place = fminf(fmaxf(box.centre[axis] * cells, 0), cells - 1);
            if ((int)place != slot.cell[axis]) return false;
        }
        const BoxPair shapes = {centred(anchor()), centred(box.size)};
        return best_anchor(tables.anchors, rules.all_anchors, box) == tables.mask[slot.anchor] ||
               (rules.iou_thresh < 1 && shapes.overlap(rules.iou_thresh_kind) > rules.iou_thresh);
    }

    __device__ void promote(int row, float iou) {
        const float target = rules.objectness_smooth ? square(iou) : 1;
        const int field = FIRST_CLASS + label(row);
        delta[OBJECTNESS] = rules.obj_normalizer * (target - own[OBJECTNESS]);
        assign_classes(row);
        if (rules.objectness_smooth) delta[field] = weight(row) * (target - own[field]);
        assign_box(row);
    }

    __device__ BoxPair assign_box(int row) {
        const BoxPair pair = {predicted(), truths.box(row)};
        const float gain = rules.iou_normalizer * weight(row), most = rules.max_delta;
        float neg_grad[4];
        if (rules.iou_loss == MSE) {
            box_error(head, slot, own, anchor(), pair.b, neg_grad);
#pragma unroll
            for (int i = 0; i < 4; i++) delta[i] += gain * (2 - pair.b.area()) * neg_grad[i];
            return pair;
        }
        overlap_delta(head, own, pair, rules.iou_loss, neg_grad);
#pragma unroll
        for (int i = 0; i < 4; i++)
            if (isfinite(gain * neg_grad[i])) delta[i] += fminf(fmaxf(gain * neg_grad[i], -most), most);
        return pair;
    }

    __device__ float smoothed(int field, bool is_true) const {
        const float softening = rules.label_smooth_eps;
        return (is_true ? 1 - softening / 2 : softening / 2) - own[field];
    }

    __device__ void assign_classes(int row) {
        const int true_field = FIRST_CLASS + label(row);
        has_classes = true;
        if (delta[true_field] != 0) {  // It has been taught already, and keeps its other labels.
            delta[true_field] = weight(row) * smoothed(true_field, true);
            return;
        }
        const float attention = rules.focal_loss ? focus(own[true_field]) : 0;
        for (int field = FIRST_CLASS; field < head.fields(); field++) {
            const bool is_true = field == true_field;
            delta[field] =
                rules.focal_loss ? (is_true - own[field]) * attention : smoothed(field, is_true);
        }
        if (rules.weighs_classes && !rules.focal_loss)
            delta[true_field] *= weight(row) * rules.cls_normalizer;
    }
};

__global__ void assign_yolo(const float* x, const float* truth, int rows, int columns,
                           const float* anchors, const int* mask, const int* class_map,
                           const float* class_weights, Head head, Rules rules, float* delta,
                           float* block_sums) {
    const Truths truths = own_truths(truth, rows, columns);
    float* own_delta = cleared_deltas(head, delta);
    const int index = thread_index();
    float sums[SUMS] = {};
    if (index < head.slots()) {
        const Tables tables = {anchors, mask, class_map, class_weights};
        const float* own = fields_at(head, x, blockIdx.y, index);
        Assignment assignment = {head, rules, tables, truths, slot_at(head, index), own, own_delta};
        assignment.assign_background();
        assignment.assign_truths(sums);
        assignment.finish(sums);
    }
#pragma unroll
    for (int sum = 0; sum < SUMS; sum++) leave_sum(sums[sum], block_sums, sum);
}

__global__ void report_yolo(const float* block_sums, int blocks, Rules rules, bool by_overlap,
                            float* cost, float* report) {
    float sums[SUMS];
#pragma unroll
    for (int sum = 0; sum < SUMS; sum++) sums[sum] = total_of(block_sums + sum * blocks, blocks);
    if (threadIdx.x) return;
    const float count = fmaxf(sums[RESPONSIBLE], 1);
    const float scores = rules.obj_normalizer * sums[SCORE_SQUARES];
    const float everything = sums[BOX_SQUARES] + sums[SCORE_SQUARES];
    report[0] = sums[IOUS] / count;
    report[1] = sums[RESPONSIBLE];
    report[2] = scores;
    report[3] = everything - scores;
    *cost = by_overlap ? scores + rules.iou_normalizer * sums[MISFITS] / count : everything;
}
