// Squares a vector on the GPU and checks every element. It tests the compiler and the runtime alone.
#include <hip/hip_runtime.h>

#include <cstdio>
#include <cstdlib>
#include <vector>

#define CHECK(call)                                                                         \
    do {                                                                                    \
        hipError_t error = (call);                                                          \
        if (error != hipSuccess) {                                                          \
            std::fprintf(stderr, "HIP error: %s in %s\n", hipGetErrorString(error), #call); \
            std::exit(1);                                                                   \
        }                                                                                   \
    } while (0)

__global__ void square(float* values, int count) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count) values[i] *= values[i];
}

int main() {
    int gpus = 0;
    if (hipGetDeviceCount(&gpus) != hipSuccess || gpus == 0) {
        std::fprintf(stderr, "No GPU is available to HIP.\n");
        return 1;
    }

    // Squares below 2^24 are exact in a float, so the check needs no tolerance.
    const int count = 1 << 20, period = 4096;
    const size_t bytes = count * sizeof(float);
    std::vector<float> values(count);
    for (int i = 0; i < count; i++) values[i] = i % period;

    float* device = nullptr;
    CHECK(hipMalloc((void**)&device, bytes));
    CHECK(hipMemcpy(device, values.data(), bytes, hipMemcpyHostToDevice));
    // Unlike <<<...>>>, this launch also compiles with HCC (ROCm 3.3 and earlier).
    hipLaunchKernelGGL(square, dim3(count / 256), dim3(256), 0, 0, device, count);
    CHECK(hipGetLastError());
    CHECK(hipMemcpy(values.data(), device, bytes, hipMemcpyDeviceToHost));
    CHECK(hipFree(device));

    for (int i = 0; i < count; i++) {
        const float expected = (i % period) * (i % period);
        if (values[i] != expected) {
            std::fprintf(stderr, "Error: wrong square: got %g, expected %g\n", values[i], expected);
            return 1;
        }
    }
    std::puts("All squares are right.");
}
