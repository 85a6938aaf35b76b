// See portable/loss_scaler.py.
constexpr int DOUBLINGS = 0, STREAK = 1;

__device__ inline long long thread_count() { return (long long)gridDim.x * blockDim.x; }

__device__ inline float scale_of(const float* scaler, float first) {
    return first ? ldexpf(first, (int)scaler[DOUBLINGS]) : 1.0f;
}

__global__ void scale(float* delta, int count, const float* scaler, float first) {
    const float factor = scale_of(scaler, first);
    for (long long i = thread_index(); i < count; i += thread_count()) delta[i] *= factor;
}

__global__ void spoil(const float* cost, float* gradient) {
    if (!isfinite(*cost)) *gradient = *cost - *cost;
}

__global__ void unscale(
    float* gradient, int count, const float* scaler, float first, int* overflow) {
    const float factor = 1.0f / scale_of(scaler, first);
    bool finite = true;
    for (long long i = thread_index(); i < count; i += thread_count()) {
        const float value = gradient[i] * factor;
        finite &= isfinite(value);
        gradient[i] = value;
    }
    if (!finite) *overflow = 1;  // Every writer writes the same.
}

__global__ void drop(float* gradient, int count, const int* overflow) {
    if (!*overflow) return;
    for (long long i = thread_index(); i < count; i += thread_count()) gradient[i] = 0.0f;
}

__global__ void adjust(
    float* controls, float* scaler, int* overflow, float growth_streak, float most_doublings) {
    float doublings = scaler[DOUBLINGS], streak = scaler[STREAK];
    if (*overflow) {
        controls[0] = 0.0f;
        doublings -= 1.0f;
        streak = fminf(streak, 0.0f) - 1.0f;
    } else if (streak + 1.0f >= growth_streak) {
        doublings += 1.0f;
        streak = 0.0f;
    } else {
        streak = fmaxf(streak, 0.0f) + 1.0f;
    }
    scaler[DOUBLINGS] = fmaxf(-most_doublings, fminf(doublings, most_doublings));
    scaler[STREAK] = streak;
    *overflow = 0;
}
