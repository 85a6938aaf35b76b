// Runs a grid one block at a time, with each thread on a stack of its own so that it can wait.
// Blocks and threads take turns in changing orders, so that a missing barrier shows.
#undef _FORTIFY_SOURCE  // It would forbid a jump to another stack.
#include <dlfcn.h>
#include <link.h>
#include <setjmp.h>
#include <stdint.h>
#include <stdio.h>
#include <ucontext.h>

#include <initializer_list>

#include "threads.h"

dim3 threadIdx, blockIdx, blockDim, gridDim;

namespace {

constexpr int MOST_THREADS = 1024, WARP = 32;
constexpr int STACK_BYTES = 32768 + 320;  // Uneven, to spread over the cache.

struct Thread {
    jmp_buf context;
    enum { NEW, READY, AT_BLOCK, AT_WARP, DONE } state;
    unsigned mask;
    unsigned long long value;
};

struct Span {
    uintptr_t start, stop;
};

Thread threads[MOST_THREADS];
struct {
    alignas(64) char stacks[MOST_THREADS][STACK_BYTES];
    unsigned long long exchanged[MOST_THREADS];
} local;
jmp_buf scheduler, empty_stacks[MOST_THREADS];
int opened_stacks;
void (*run_thread)(char**);
char** arguments;
const Span* arrays;
Span image;  // The kernel's own library, which holds its shared memory.
int array_count, count, current, started, votes, counted_votes;
bool backwards, watching;
char fault[200];

// Unlike swapcontext, this makes no system call.
void switch_from(jmp_buf own, jmp_buf other) {
    if (!_setjmp(own)) _longjmp(other, 1);
}

void select(int thread) {
    current = thread;
    threadIdx = {thread % blockDim.x, thread / blockDim.x % blockDim.y,
                 thread / (blockDim.x * blockDim.y)};
}

int in_turn(int place) { return backwards ? count - 1 - place : place; }

void fail(const char* what) {
    snprintf(fault, sizeof fault, "%s, in thread %d of block (%u, %u, %u)", what, current,
             blockIdx.x, blockIdx.y, blockIdx.z);
    _longjmp(scheduler, 1);
}

// A thread that ends hands its stack to the next, which spares most kernels any switch.
void run_threads() {
    while (started < count) {
        select(in_turn(started++));
        run_thread(arguments);
        threads[current].state = Thread::DONE;
    }
    _longjmp(scheduler, 1);
}

void enter_stack() {
    _setjmp(empty_stacks[opened_stacks++]);
    run_threads();
}

void run_threads_on(int stack) {
    if (_setjmp(scheduler)) return;
    if (stack < opened_stacks) _longjmp(empty_stacks[stack], 1);
    ucontext_t fresh;
    getcontext(&fresh);
    fresh.uc_stack = {local.stacks[stack], 0, STACK_BYTES};
    makecontext(&fresh, enter_stack, 0);
    setcontext(&fresh);
}

bool release_warps() {
    bool released = false;
    for (int thread = 0; thread < count; thread++) {
        if (threads[thread].state != Thread::AT_WARP) continue;
        const int first = thread / WARP * WARP;
        const unsigned mask = threads[thread].mask;
        bool all_here = true;
        for (int lane = 0; lane < WARP && first + lane < count; lane++) {
            const auto state = threads[first + lane].state;
            all_here &= !(mask >> lane & 1) || state == Thread::AT_WARP || state == Thread::DONE;
        }
        for (int lane = 0; all_here && lane < WARP; lane++) {
            Thread& other = threads[first + lane];
            if (!(mask >> lane & 1)) continue;
            const bool takes_part = first + lane < count && other.state == Thread::AT_WARP;
            local.exchanged[first + lane] = takes_part ? other.value : ~0ull;
            if (takes_part) other.state = Thread::READY;
        }
        released |= all_here;
    }
    return released;
}

bool release_block() {
    bool released = false;
    for (int thread = 0; thread < count; thread++) {
        if (threads[thread].state == Thread::AT_WARP) {
            snprintf(fault, sizeof fault, "thread %d waits for lanes that never come", thread);
            return false;
        }
        if (threads[thread].state != Thread::AT_BLOCK) continue;
        threads[thread].state = Thread::READY;
        released = true;
    }
    counted_votes = votes;
    votes = 0;
    backwards = !backwards;
    return released;
}

void run_block() {
    for (int thread = 0; thread < count; thread++) threads[thread].state = Thread::NEW;
    started = votes = 0;
    for (int stack = 0; started < count && !*fault; stack++) run_threads_on(stack);
    while (!*fault && (release_warps() || release_block())) {
        for (int place = 0; place < count && !*fault; place++) {
            if (threads[in_turn(place)].state != Thread::READY) continue;
            select(in_turn(place));
            switch_from(scheduler, threads[current].context);
        }
    }
}

bool within(uintptr_t address, size_t size, uintptr_t start, uintptr_t stop) {
    return start <= address && address + size <= stop;
}

template <typename T>
bool within(uintptr_t address, size_t size, const T& object) {
    return within(address, size, uintptr_t(&object), uintptr_t(&object + 1));
}

void check(uintptr_t at, size_t size) {
    if (!watching || within(at, size, local) || within(at, size, image.start, image.stop)) return;
    for (int i = 0; i < array_count; i++)
        if (within(at, size, arrays[i].start, arrays[i].stop)) return;
    for (const dim3* it : {&threadIdx, &blockIdx, &blockDim, &gridDim})
        if (within(at, size, *it)) return;
    fail("an access outside every argument");
}

Span image_of(void* function) {
    Dl_info info;
    dladdr(function, &info);
    const auto* header = static_cast<const ElfW(Ehdr)*>(info.dli_fbase);
    const uintptr_t base = uintptr_t(header);
    const auto* segments = reinterpret_cast<const ElfW(Phdr)*>(base + header->e_phoff);
    Span span = {base, base};
    for (int i = 0; i < header->e_phnum; i++)
        if (segments[i].p_type == PT_LOAD) span.stop = base + segments[i].p_vaddr + segments[i].p_memsz;
    return span;
}

}  // namespace

extern "C" {

const char* simulate(void (*thread)(char**), char** values, const dim3* dimensions,
                     const Span* spans, int span_count) {
    run_thread = thread, arguments = values, arrays = spans, array_count = span_count;
    gridDim = dimensions[0], blockDim = dimensions[1];
    image = image_of((void*)thread);
    count = blockDim.x * blockDim.y * blockDim.z;
    const unsigned blocks = gridDim.x * gridDim.y * gridDim.z;
    *fault = 0, watching = true;
    for (unsigned place = 0; place < blocks && !*fault; place++) {
        const unsigned block = place % 2 ? place / 2 : blocks - 1 - place / 2;
        blockIdx = {block % gridDim.x, block / gridDim.x % gridDim.y, block / (gridDim.x * gridDim.y)};
        backwards = place % 2 == 0;
        run_block();
    }
    watching = false;
    return *fault ? fault : nullptr;
}

int meet_block(bool vote) {
    votes += vote;
    threads[current].state = Thread::AT_BLOCK;
    switch_from(threads[current].context, scheduler);
    return counted_votes;
}

const unsigned long long* meet_warp(unsigned mask, unsigned long long value) {
    if (!(mask >> own_lane() & 1)) fail("a lane that is not in its own mask");
    threads[current].state = Thread::AT_WARP, threads[current].mask = mask;
    threads[current].value = value;
    switch_from(threads[current].context, scheduler);
    return local.exchanged + current / WARP * WARP;
}

unsigned own_lane() { return current % WARP; }

#define WATCH(size)                                                      \
    void __asan_load##size##_noabort(uintptr_t at) { check(at, size); } \
    void __asan_store##size##_noabort(uintptr_t at) { check(at, size); }
WATCH(1) WATCH(2) WATCH(4) WATCH(8) WATCH(16)
void __asan_loadN_noabort(uintptr_t at, size_t size) { check(at, size); }
void __asan_storeN_noabort(uintptr_t at, size_t size) { check(at, size); }
void __asan_handle_no_return() {}
void __ubsan_handle_type_mismatch_v1(void*, void*) { fail("a misaligned access"); }
}
