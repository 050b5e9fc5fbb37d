// The GPU's address space, and the record of what is allocated in it.
#include "driver.h"

#include <sys/mman.h>

enum { MAX_ALLOCATIONS = 65536 };

static struct allocation {
    uint64_t gpu_address;
    uint64_t host_address;
    uint64_t size;  // 0 once freed
} allocations[MAX_ALLOCATIONS];
static uint32_t count = 1;  // the index is in the handle, and 0 is no handle
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

int describe_apertures(struct kfd_ioctl_get_process_apertures_new_args *args) {
    struct kfd_process_device_apertures *list = POINTER(args->kfd_process_device_apertures_ptr);
    const uint64_t lds = 1ull << 48, scratch = 2ull << 48;  // above every address of the host
    uint32_t gpus = 0;
    for (; gpu_property(FIRST_GPU_ID + gpus, "simd_count") > 0; gpus++) {
        if (gpus >= args->num_of_nodes) continue;
        int address_bits = gfx_major(FIRST_GPU_ID + gpus) == 8 ? 40 : 47;
        list[gpus] = (struct kfd_process_device_apertures){
            .lds_base = lds,
            .lds_limit = lds + UINT32_MAX,
            .scratch_base = scratch,
            .scratch_limit = scratch + UINT32_MAX,
            .gpuvm_base = 16 << 20,
            .gpuvm_limit = (1ull << address_bits) - 1,
            .gpu_id = FIRST_GPU_ID + gpus,
        };
    }
    args->num_of_nodes = gpus;
    return 0;
}

uint64_t vram_size(uint32_t gpu_id) { return gpu_property(gpu_id, "local_mem_size"); }

int allocate_memory(struct kfd_ioctl_alloc_memory_of_gpu_args *args) {
    if (args->flags & KFD_IOC_ALLOC_MEM_FLAGS_VRAM) {
        if (args->size > vram_size(args->gpu_id)) return ENOMEM;
        // The caller has only reserved the range.
        mprotect(POINTER(args->va_addr), args->size, PROT_READ | PROT_WRITE);
    }
    struct allocation allocation = {args->va_addr, args->va_addr, args->size};
    // Pinned host memory gets a second address on the GPU. Its first comes in the offset's field.
    if (args->flags & KFD_IOC_ALLOC_MEM_FLAGS_USERPTR)
        allocation.host_address = args->mmap_offset;
    else
        args->mmap_offset = MMAP_OFFSET;

    pthread_mutex_lock(&lock);
    bool full = count == MAX_ALLOCATIONS;
    if (!full) {
        args->handle = (uint64_t)args->gpu_id << 32 | count;
        allocations[count++] = allocation;
    }
    pthread_mutex_unlock(&lock);
    return full ? ENOMEM : 0;
}

int free_memory(struct kfd_ioctl_free_memory_of_gpu_args *args) {
    uint32_t index = args->handle;
    if (index >= MAX_ALLOCATIONS) return EINVAL;
    pthread_mutex_lock(&lock);
    allocations[index].size = 0;
    pthread_mutex_unlock(&lock);
    return 0;
}

static struct allocation find(uint64_t gpu_address) {
    struct allocation found = {0};
    pthread_mutex_lock(&lock);
    for (uint32_t i = count - 1; i && !found.size; i--)
        if (gpu_address - allocations[i].gpu_address < allocations[i].size) found = allocations[i];
    pthread_mutex_unlock(&lock);
    return found;
}

uint64_t allocation_start(uint64_t gpu_address) { return find(gpu_address).gpu_address; }

void *on_host(uint64_t gpu_address) {
    struct allocation allocation = find(gpu_address);
    return POINTER(gpu_address - allocation.gpu_address + allocation.host_address);
}
