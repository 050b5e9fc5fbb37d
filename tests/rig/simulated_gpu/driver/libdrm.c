// The functions of libdrm that ROCr calls. Replacing them is simpler than answering their ioctls.
// A device's handle is a descriptor of its render node.
#include "driver.h"

#include <fcntl.h>

// libdrm's struct amdgpu_gpu_info, with names for the fields that matter.
struct gpu_info {
    uint32_t unused1[3];
    uint32_t family;
    uint32_t unused2[14];
    uint32_t counter_kilohertz;
    uint32_t unused3[85];
};

// ROCr's image library crashes on a family that is not the GPU's own.
static const uint32_t FAMILY_OF_GFX[] = {[8] = 130, [9] = 141, [10] = 143, [11] = 145, [12] = 152};

EXPORT int drmOpenRender(int minor) {
    char path[64];
    snprintf(path, sizeof path, "/dev/dri/renderD%d", minor);
    int fd = open(path, O_RDWR | O_CLOEXEC);
    return fd < 0 ? -errno : fd;
}

EXPORT int drmClose(int fd) { return close(fd); }

EXPORT int amdgpu_device_initialize(int fd, uint32_t *major, uint32_t *minor, void **handle) {
    int copy = duplicate_device(fd);
    if (copy < 0) return -errno;
    *major = 3;
    *minor = 57;
    *handle = POINTER(copy);
    return 0;
}

EXPORT int amdgpu_device_get_fd(void *handle) { return (intptr_t)handle; }

EXPORT int amdgpu_device_deinitialize(void *handle) { return close((intptr_t)handle); }

EXPORT const char *amdgpu_get_marketing_name(void *handle) { return "Simulated GPU"; }

EXPORT int amdgpu_query_gpu_info(void *handle, struct gpu_info *info) {
    uint32_t gpu_id = FIRST_GPU_ID + device_of((intptr_t)handle) - FIRST_RENDER_MINOR;
    size_t major = gfx_major(gpu_id);
    if (major >= sizeof FAMILY_OF_GFX / sizeof *FAMILY_OF_GFX) return -ENODEV;
    *info = (struct gpu_info){.family = FAMILY_OF_GFX[major], .counter_kilohertz = 100000};
    return 0;
}
