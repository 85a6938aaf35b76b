// See portable/updates.py. Each block works on one stretch of a segment.
constexpr int RATE = 0, STEP = 1, AVERAGE_WEIGHT = 2;
constexpr int FOUR = 4;

struct Stretch {
    int start, count;
    float rate, decay, clip;

    // Calls use(place, how many values are left from there) for each of this thread's packs.
    template <typename Use>
    __device__ void walk(Use use) const {
        for (int done = FOUR * threadIdx.x; done < count; done += FOUR * THREADS)
            use(start + done, count - done);
    }

    __device__ float moved(float value, float change) const {
        value += rate * change;
        return !clip ? value : value > clip ? clip : value < -clip ? -clip : value;
    }
};

// A segment's last pack may reach past its end. What lies there is written back as it was.
__global__ void sgd(
    const Stretch* stretches, float* values, float* gradient, float* first_moment,
    const float* controls, float momentum, float gradient_scale) {
    const Stretch own = stretches[blockIdx.x];
    const float rate = controls[RATE];
    own.walk([&](int at, int left) {
        auto value = load<FOUR>(values + at), neg_grad = load<FOUR>(gradient + at);
        auto speed = load<FOUR>(first_moment + at);
#pragma unroll
        for (int i = 0; i < FOUR; i++) {
            if (i >= left) continue;
            speed[i] = momentum * speed[i] + (gradient_scale * neg_grad[i] - own.decay * value[i]);
            value[i] = own.moved(value[i], rate * speed[i]);
            neg_grad[i] = 0.0f;
        }
        store(values + at, value);
        store(gradient + at, neg_grad);
        store(first_moment + at, speed);
    });
}

struct Adam {
    float beta1, beta2, rest1, rest2, epsilon;  // A rest is 1 - beta, taken before rounding.
};

template <bool DECAYS_APART>
__device__ inline void take_adam_step(
    Stretch own, float* values, float* gradient, float* first_moment, float* second_moment,
    const float* controls, Adam settings, float gradient_scale) {
    const float rate = controls[RATE];
    const float boost1 = 1.0f / (1.0f - powf(settings.beta1, controls[STEP]));
    const float boost2 = 1.0f / (1.0f - powf(settings.beta2, controls[STEP]));
    own.walk([&](int at, int left) {
        auto value = load<FOUR>(values + at), neg_grad = load<FOUR>(gradient + at);
        auto speed = load<FOUR>(first_moment + at), power = load<FOUR>(second_moment + at);
#pragma unroll
        for (int i = 0; i < FOUR; i++) {
            if (i >= left) continue;
            const float decay = own.decay * value[i];
            const float force = gradient_scale * neg_grad[i] - (DECAYS_APART ? 0.0f : decay);
            speed[i] += settings.rest1 * (force - speed[i]);
            power[i] += settings.rest2 * (force * force - power[i]);
            const float direction = boost1 * speed[i] / (sqrtf(boost2 * power[i]) + settings.epsilon);
            value[i] = own.moved(value[i], rate * (direction - (DECAYS_APART ? decay : 0.0f)));
            neg_grad[i] = 0.0f;
        }
        store(values + at, value);
        store(gradient + at, neg_grad);
        store(first_moment + at, speed);
        store(second_moment + at, power);
    });
}

__global__ void adam(
    const Stretch* stretches, float* values, float* gradient, float* first_moment, float* second_moment,
    const float* controls, Adam settings, float gradient_scale) {
    const Stretch own = stretches[blockIdx.x];
    take_adam_step<false>(own, values, gradient, first_moment, second_moment, controls, settings, gradient_scale);
}

__global__ void sum_squares(const float* gradient, int packs, float* parts) {
    float sum = 0.0f;
#pragma unroll 4
    for (int pack = thread_index(); pack < packs; pack += gridDim.x * THREADS) {
        const auto values = load<FOUR>(gradient + FOUR * pack);
#pragma unroll
        for (int i = 0; i < FOUR; i++) sum += values[i] * values[i];
    }
    sum = block_sum(sum);
    if (!threadIdx.x) parts[blockIdx.x] = sum;
}

// Every block joins the parts for itself, in the same order, which spares a launch.
__global__ void adamw(
    const Stretch* stretches, float* values, float* gradient, float* first_moment, float* second_moment,
    const float* controls, Adam settings, float norm_limit, const float* parts, int part_count) {
    const Stretch own = stretches[blockIdx.x];
    float sum = 0.0f;
    for (int part = threadIdx.x; part < part_count; part += THREADS) sum += parts[part];
    const float norm = sqrtf(block_sum(sum)), shrink = norm <= norm_limit ? 1.0f : norm_limit / norm;
    take_adam_step<true>(own, values, gradient, first_moment, second_moment, controls, settings, shrink);
}

__global__ void update_ema(const float* values, float* ema, int packs, const float* controls) {
    if (thread_index() >= packs) return;
    const long long at = FOUR * thread_index();
    const auto value = load<FOUR>(values + at);
    auto mean = load<FOUR>(ema + at);
#pragma unroll
    for (int i = 0; i < FOUR; i++) mean[i] += controls[AVERAGE_WEIGHT] * (value[i] - mean[i]);
    store(ema + at, mean);
}
