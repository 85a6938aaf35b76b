// Overlap measures, as in portable/boxes.py. An index of 0 means x, and 1 means y.

constexpr float TINY = 1e-20f;
constexpr float PI = 3.14159265358979f;

struct Box {
    float centre[2], size[2];
    __device__ float low(int axis) const { return centre[axis] - size[axis] / 2; }
    __device__ float high(int axis) const { return centre[axis] + size[axis] / 2; }
    __device__ float area() const { return size[0] * size[1]; }
};

__device__ inline float square(float value) { return value * value; }

// At the origin, so that only shapes are compared.
__device__ inline Box centred(const float* sides) { return {{0, 0}, {sides[0], sides[1]}}; }

// In the order of _OVERLAPS in yolo_loss.py.
enum Overlap { IOU, GIOU, DIOU, CIOU, MSE };

struct BoxPair {
    Box a, b;

    // Negative along an axis on which the boxes lie apart. It is not a difference of edges,
    // which in float32 would lose the side of a thin box.
    __device__ float shared(int axis) const {
        const float partly = (a.size[axis] + b.size[axis]) / 2 - fabsf(offset(axis));
        return fminf(fminf(a.size[axis], b.size[axis]), partly);
    }
    __device__ float hull(int axis) const {
        return fmaxf(a.high(axis), b.high(axis)) - fminf(a.low(axis), b.low(axis));
    }
    __device__ float offset(int axis) const { return b.centre[axis] - a.centre[axis]; }
    __device__ bool apart() const { return shared(0) <= 0 || shared(1) <= 0; }
    __device__ float intersection() const { return fmaxf(shared(0), 0) * fmaxf(shared(1), 0); }
    __device__ float united() const { return a.area() + b.area() - intersection() + TINY; }
    __device__ float iou() const { return intersection() / united(); }
    __device__ float diagonal() const { return square(hull(0)) + square(hull(1)) + TINY; }
    __device__ float distance() const {
        return (square(offset(0)) + square(offset(1))) / diagonal();
    }
    __device__ float angle() const {
        return atan2f(b.size[0], b.size[1]) - atan2f(a.size[0], a.size[1]);
    }
    __device__ float aspect() const { return square(2 / PI * angle()); }
    __device__ float aspect_weight(float fit) const {
        return aspect() / (1 - fit + aspect() + 1e-6f);
    }
    // The aspect term's gradient, before the factor that depends on the box's sides.
    __device__ float turn(float fit) const { return 8 / (PI * PI) * aspect_weight(fit) * angle(); }

    __device__ float overlap(int kind) const {
        if (kind == GIOU) return iou() - 1 + united() / (hull(0) * hull(1) + TINY);
        if (kind == DIOU) return iou() - powf(distance(), 0.6f);
        if (kind == CIOU) return iou() - distance() - aspect_weight(iou()) * aspect();
        return iou();
    }
};
