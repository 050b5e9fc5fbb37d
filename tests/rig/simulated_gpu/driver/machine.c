// The fake machine, which is the folder that this library lies in.
#include "driver.h"

#include <dlfcn.h>
#include <time.h>

const char *in_machine(const char *path, char buffer[static FILENAME_MAX]) {
    Dl_info library;
    dladdr((void *)in_machine, &library);
    int folder_length = strrchr(library.dli_fname, '/') - library.dli_fname;
    snprintf(buffer, FILENAME_MAX, "%.*s%s", folder_length, library.dli_fname, path);
    return buffer;
}

long gpu_property(uint32_t gpu_id, const char *name) {
    char path[128], key[64];
    uint32_t node = gpu_id - FIRST_GPU_ID + 1;  // node 0 is the CPU
    snprintf(path, sizeof path, "/sys/class/kfd/kfd/topology/nodes/%u/properties", node);
    FILE *file = fopen(path, "re");
    if (!file) return -1;
    long value, found = -1;
    while (fscanf(file, "%63s %ld", key, &value) == 2)
        if (!strcmp(key, name)) found = value;
    fclose(file);
    return found;
}

int gfx_major(uint32_t gpu_id) { return gpu_property(gpu_id, "gfx_target_version") / 10000; }

void log_to_kernel(uint32_t gpu_id, const char *message) {
    char path[FILENAME_MAX];
    FILE *log = fopen(in_machine("/dev/kmsg", path), "ae");
    if (!log) return;
    unsigned bus = gpu_id - FIRST_GPU_ID + FIRST_PCI_BUS;
    fprintf(log, "3,2,2000,-;amdgpu 0000:%02x:00.0: amdgpu: %s\n", bus, message);
    fclose(log);
}

uint64_t nanoseconds(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000ull + time.tv_nsec;
}
