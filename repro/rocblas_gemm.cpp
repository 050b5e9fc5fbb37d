// Multiplies matrices with rocBLAS and checks the products against the CPU.
#include <hip/hip_runtime.h>
#if __has_include(<rocblas/rocblas.h>)
#include <rocblas/rocblas.h>
#else  // before ROCm 5.2
#include <rocblas.h>
#endif

#include <cstdio>
#include <cstdlib>
#include <random>
#include <vector>

#define CHECK(call) check((call), #call)

static void check(hipError_t error, const char* call) {
    if (error == hipSuccess) return;
    std::fprintf(stderr, "HIP error: %s in %s\n", hipGetErrorName(error), call);
    std::exit(1);
}

static void check(rocblas_status status, const char* call) {
    if (status == rocblas_status_success) return;
    std::fprintf(stderr, "Error: status %d from %s\n", int(status), call);
    std::exit(1);
}

// Whole numbers from -4 to 4. Sums of their products stay far below 2^24, so they are exact in a
// float in any order, and the check needs no tolerance.
static std::vector<float> matrix(int size) {
    static std::minstd_rand random(1);
    std::vector<float> values(size);
    for (float& value : values) value = int(random() % 9) - 4;
    return values;
}

static float* upload(const std::vector<float>& values) {
    float* device = nullptr;
    CHECK(hipMalloc((void**)&device, values.size() * sizeof(float)));
    CHECK(hipMemcpy(device, values.data(), values.size() * sizeof(float), hipMemcpyHostToDevice));
    return device;
}

// C = op(A) op(B), column-major. op transposes where `ta` or `tb` is set.
static void check_gemm(rocblas_handle handle, int m, int n, int k, bool ta, bool tb) {
    std::vector<float> a = matrix(m * k), b = matrix(k * n), c = matrix(m * n);
    float *da = upload(a), *db = upload(b), *dc = upload(c);
    const float one = 1, zero = 0;
    CHECK(rocblas_sgemm(handle, ta ? rocblas_operation_transpose : rocblas_operation_none,
                        tb ? rocblas_operation_transpose : rocblas_operation_none, m, n, k, &one,
                        da, ta ? k : m, db, tb ? n : k, &zero, dc, m));
    // Alone this is no failure: rocBLAS may leave an error behind as it looks for a kernel.
    const hipError_t launch = hipGetLastError();
    CHECK(hipMemcpy(c.data(), dc, c.size() * sizeof(float), hipMemcpyDeviceToHost));
    for (float* device : {da, db, dc}) CHECK(hipFree(device));

    for (int column = 0; column < n; column++) {
        for (int row = 0; row < m; row++) {
            float expected = 0;
            for (int i = 0; i < k; i++)
                expected += a[ta ? row * k + i : i * m + row] * b[tb ? i * n + column : column * k + i];
            if (c[column * m + row] != expected) {
                std::fprintf(stderr, "Error: wrong product for %dx%dx%d %c%c: got %g, expected %g\n", m, n,
                             k, "NT"[ta], "NT"[tb], c[column * m + row], expected);
                check(launch, "rocblas_sgemm");
                std::exit(1);
            }
        }
    }
}

int main() {
    int gpus = 0;
    if (hipGetDeviceCount(&gpus) != hipSuccess || gpus == 0) {
        std::fprintf(stderr, "No GPU is available to HIP.\n");
        return 1;
    }

    rocblas_handle handle;
    CHECK(rocblas_create_handle(&handle));
    // rocBLAS picks a kernel by shape and transposition. Add the shapes that your program uses.
    const int shapes[][3] = {{1, 512, 16}, {16, 512, 16}, {16, 16, 512}, {127, 65, 33}, {256, 256, 256}};
    for (const auto& shape : shapes)
        for (bool ta : {false, true})
            for (bool tb : {false, true}) check_gemm(handle, shape[0], shape[1], shape[2], ta, tb);
    CHECK(rocblas_destroy_handle(handle));
    std::puts("All products are right.");
}
