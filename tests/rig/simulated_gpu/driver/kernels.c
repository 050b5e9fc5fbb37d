// Host versions of a few kernels. GPU code is loaded but never executed, so any other kernel does nothing.
// Each takes the kernel's arguments as 64-bit words.
#include "driver.h"

// ROCr's own kernels have no names. They fill memory, copy it, and upload code objects.
static void rocr_fill_or_copy(const uint64_t *arguments, uint32_t grid_size) {
    // Only a fill has its grid's size in the high half of this word. The low half is the value.
    if (arguments[3] >> 32 == grid_size) {
        uint32_t *words = on_host(arguments[0]);
        for (size_t i = 0; i < (arguments[2] - arguments[0]) / sizeof *words; i++) words[i] = arguments[3];
        return;
    }
    // A copy comes as a list of phases. It has two if the ends are out of step, and four if they are aligned.
    uint64_t source = arguments[0], target = arguments[1];
    uint64_t source_end = (source ^ target) % sizeof(uint32_t) ? arguments[4] : arguments[8];
    memmove(on_host(target), on_host(source), source_end - source);
}

// HIP's kernel for small copies, with the arguments that it has from 6.1 on.
static void hip_copy(const uint64_t *arguments, uint32_t grid_size) {
    uint64_t source = arguments[0], target = arguments[1], size = arguments[2];
    uint64_t in_whole_chunks = arguments[4] - target;
    bool known_layout = in_whole_chunks <= size && size - in_whole_chunks < 16;
    if (known_layout) memmove(on_host(target), on_host(source), size);
}

// repro/hip_square.hip
static void square(const uint64_t *arguments, uint32_t grid_size) {
    float *values = on_host(arguments[0]);
    uint32_t count = arguments[1];
    for (uint32_t i = 0; i < count && i < grid_size; i++) values[i] *= values[i];
}

// rocSPARSE's, which repro/rocsparse_startup.cpp launches.
static void identity_permutation(const uint64_t *arguments, uint32_t grid_size) {
    uint32_t count = arguments[0];
    int32_t *permutation = on_host(arguments[1]);
    for (uint32_t i = 0; i < count && i < grid_size; i++) permutation[i] = i;
}

void run_on_host(const char *name, const uint64_t *arguments, uint32_t grid_size) {
    if (!*name) rocr_fill_or_copy(arguments, grid_size);
    if (!strcmp(name, "__amd_rocclr_copyBuffer")) hip_copy(arguments, grid_size);
    if (!strcmp(name, "_Z6squarePfi")) square(arguments, grid_size);
    if (strstr(name, "identity_kernel")) identity_permutation(arguments, grid_size);
}
