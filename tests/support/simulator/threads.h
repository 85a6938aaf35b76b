// What a simulated kernel needs of threads.cpp.
#pragma once

struct dim3 {
    unsigned x, y, z;
};

extern "C" {
extern dim3 threadIdx, blockIdx, blockDim, gridDim;
// Waits for the block, and returns how many of its threads passed true.
int meet_block(bool vote);
// Waits for the lanes in `mask`, and returns what each of them passed.
const unsigned long long* meet_warp(unsigned mask, unsigned long long value);
unsigned own_lane();
}
