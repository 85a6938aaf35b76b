// The activations of activations.py. The kind is the same for a whole launch, so choosing it as the
// kernel runs costs one branch a pack, and spares compiling each kernel once for each kind.
// A NaN always passes through, which is how an overflow in float16 comes to be noticed.
enum ActivationKind { RECTIFIER, LOGISTIC, SWISH, MISH };

struct FusedActivation {
    int kind;
    float slope, ceiling;
};

// Past e^40 every activation here is flat or straight, and the square of that power is still finite.
__device__ inline float held_power(float x) { return __expf(x > 40.0f ? 40.0f : x); }

template <int KIND>
__device__ inline float value_of_kind(float x, FusedActivation act) {
    if (KIND == RECTIFIER) return x < 0.0f ? x * act.slope : x > act.ceiling ? act.ceiling : x;
    const float power = held_power(x);
    if (KIND == MISH) {  // tanh(log(1 + power)), with neither.
        const float grown = power * (power + 2.0f);
        return x * __fdividef(grown, grown + 2.0f);
    }
    const float logistic = __fdividef(power, power + 1.0f);
    return KIND == SWISH ? x * logistic : logistic;
}

template <int KIND>
__device__ inline float slope_of_kind(float x, FusedActivation act) {
    if (KIND == RECTIFIER) return x > 0.0f ? (x < act.ceiling ? 1.0f : 0.0f) : act.slope;
    const float power = held_power(x);
    if (KIND == MISH) {  // Written so that nothing cancels where the gate is nearly one.
        const float grown = power * (power + 2.0f), share = __fdividef(1.0f, grown + 2.0f);
        return share * (grown + 4.0f * x * (share * power * (power + 1.0f)));
    }
    const float rest = __fdividef(1.0f, power + 1.0f), logistic = power * rest;
    return KIND == SWISH ? logistic + x * logistic * rest : logistic * rest;
}

template <int KIND, bool SLOPE, int LANES>
__device__ inline Pack<float, LANES> along_kind(Pack<float, LANES> x, FusedActivation act) {
#pragma unroll
    for (int i = 0; i < LANES; i++)
        x[i] = SLOPE ? slope_of_kind<KIND>(x[i], act) : value_of_kind<KIND>(x[i], act);
    return x;
}

template <bool SLOPE, int LANES>
__device__ inline Pack<float, LANES> along_act(Pack<float, LANES> x, FusedActivation act) {
    if (act.kind == RECTIFIER) return along_kind<RECTIFIER, SLOPE>(x, act);
    if (act.kind == MISH) return along_kind<MISH, SLOPE>(x, act);
    if (act.kind == SWISH) return along_kind<SWISH, SLOPE>(x, act);
    return along_kind<LOGISTIC, SLOPE>(x, act);
}

template <int LANES>
__device__ inline Pack<float, LANES> value_at(Pack<float, LANES> x, FusedActivation act) {
    return along_act<false>(x, act);
}

template <int LANES>
__device__ inline Pack<float, LANES> slope_at(Pack<float, LANES> x, FusedActivation act) {
    return along_act<true>(x, act);
}
