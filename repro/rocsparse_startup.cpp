// Starts rocSPARSE and runs one of its kernels. If the library has no code for the GPU, ROCm 3.7 to
// 3.10 abort at start-up, and later releases may not fail until the first kernel.
#include <hip/hip_runtime.h>
#if __has_include(<rocsparse/rocsparse.h>)
#include <rocsparse/rocsparse.h>
#else  // before ROCm 5.2
#include <rocsparse.h>
#endif

#include <cstdio>
#include <cstdlib>

#define CHECK(call) check((call), #call)

static void check(hipError_t error, const char* call) {
    if (error == hipSuccess) return;
    std::fprintf(stderr, "HIP error: %s in %s\n", hipGetErrorName(error), call);
    std::exit(1);
}

static void check(rocsparse_status status, const char* call) {
    if (status == rocsparse_status_success) return;
    std::fprintf(stderr, "Error: status %d from %s\n", int(status), call);
    std::exit(1);
}

int main() {
    int gpus = 0;
    if (hipGetDeviceCount(&gpus) != hipSuccess || gpus == 0) {
        std::fprintf(stderr, "No GPU is available to HIP.\n");
        return 1;
    }

    rocsparse_handle handle;
    CHECK(rocsparse_create_handle(&handle));
    const int count = 1024;
    rocsparse_int values[count] = {}, *device = nullptr;
    CHECK(hipMalloc((void**)&device, sizeof values));
    CHECK(hipMemcpy(device, values, sizeof values, hipMemcpyHostToDevice));
    CHECK(rocsparse_create_identity_permutation(handle, count, device));
    CHECK(hipGetLastError());  // rocSPARSE returns success even if its launch failed
    CHECK(hipMemcpy(values, device, sizeof values, hipMemcpyDeviceToHost));
    CHECK(hipFree(device));
    CHECK(rocsparse_destroy_handle(handle));

    for (int i = 0; i < count; i++) {
        if (values[i] != i) {
            std::fprintf(stderr, "Error: wrong permutation: got %d, expected %d\n", int(values[i]), i);
            return 1;
        }
    }
    std::puts("rocSPARSE started and ran a kernel.");
}
