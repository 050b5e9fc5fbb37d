// Answers the ioctls of /dev/kfd. They are told apart by number alone, since their structures have grown.
#include "driver.h"

#include <stdarg.h>
#include <sys/syscall.h>

#define NUMBER(name) _IOC_NR(AMDKFD_IOC_##name)

static int tell_version(struct kfd_ioctl_get_version_args *args) {
    // From 1.14 on, the runtime counts on ages of events, which events.c does not keep.
    *args = (struct kfd_ioctl_get_version_args){.major_version = 1, .minor_version = 11};
    return 0;
}

static int read_clocks(struct kfd_ioctl_get_clock_counters_args *args) {
    args->gpu_clock_counter = args->cpu_clock_counter = args->system_clock_counter = nanoseconds();
    args->system_clock_freq = 1000000000;
    return 0;
}

// ROCr's image library reads these at start-up. It corrupts the heap on empty tables, and asserts on an
// address configuration from another generation.
static int describe_tiling(struct kfd_ioctl_get_tile_config_args *args) {
    enum { TILE_MODES = 32, MACRO_TILE_MODES = 16, LINEAR = 1 << 2 };
    enum { GCN_ADDRESSES = 0x22011003, RDNA_ADDRESSES = 0x444 };
    uint32_t *modes = POINTER(args->tile_config_ptr);
    for (int i = 0; i < TILE_MODES; i++) modes[i] = LINEAR;
    memset(POINTER(args->macro_tile_config_ptr), 0, MACRO_TILE_MODES * sizeof(uint32_t));
    args->num_tile_configs = TILE_MODES;
    args->num_macro_tile_configs = MACRO_TILE_MODES;
    args->gb_addr_config = gfx_major(args->gpu_id) < 10 ? GCN_ADDRESSES : RDNA_ADDRESSES;
    args->num_banks = 2;
    args->num_ranks = 0;
    return 0;
}

// Mapping and unmapping have the same arguments. Every GPU already sees all memory.
static int map_or_unmap(struct kfd_ioctl_map_memory_to_gpu_args *args) {
    args->n_success = args->n_devices;
    return 0;
}

// The next two are missing from the headers of older kernels, so their arguments are spelled out.
enum { SET_XNACK_MODE = 0x21, AVAILABLE_MEMORY = 0x23 };

static int keep_xnack_off(int32_t *enabled) {
    if (*enabled > 0) return EPERM;
    *enabled = 0;  // a negative value asks for the mode
    return 0;
}

struct available_memory_args {
    uint64_t available;
    uint32_t gpu_id;
};

static int tell_available_memory(struct available_memory_args *args) {
    args->available = vram_size(args->gpu_id);
    return 0;
}

static int answer(unsigned number, void *args) {
    const uint32_t *id = args;  // the first field, where an ioctl acts on one event or queue
    switch (number) {
    case NUMBER(GET_VERSION): return tell_version(args);
    case NUMBER(GET_CLOCK_COUNTERS): return read_clocks(args);
    case NUMBER(GET_TILE_CONFIG): return describe_tiling(args);
    case SET_XNACK_MODE: return keep_xnack_off(args);

    case NUMBER(GET_PROCESS_APERTURES_NEW): return describe_apertures(args);
    case NUMBER(ALLOC_MEMORY_OF_GPU): return allocate_memory(args);
    case NUMBER(FREE_MEMORY_OF_GPU): return free_memory(args);
    case NUMBER(MAP_MEMORY_TO_GPU):
    case NUMBER(UNMAP_MEMORY_FROM_GPU): return map_or_unmap(args);
    case AVAILABLE_MEMORY: return tell_available_memory(args);

    case NUMBER(CREATE_EVENT): return create_event(args);
    case NUMBER(DESTROY_EVENT): return destroy_event(*id);
    case NUMBER(SET_EVENT): return set_event(*id, true);
    case NUMBER(RESET_EVENT): return set_event(*id, false);
    case NUMBER(WAIT_EVENTS): return wait_for_events(args);

    case NUMBER(CREATE_QUEUE): return create_queue(args);
    case NUMBER(DESTROY_QUEUE): return destroy_queue(*id);

    // These set up hardware that is not there.
    case NUMBER(ACQUIRE_VM):
    case NUMBER(SET_MEMORY_POLICY):
    case NUMBER(SET_TRAP_HANDLER):
    case NUMBER(SET_SCRATCH_BACKING_VA):
    case NUMBER(UPDATE_QUEUE):
    case NUMBER(SET_CU_MASK): return 0;

    default: return EINVAL;
    }
}

EXPORT int ioctl(int fd, unsigned long request, ...) {
    va_list rest;
    va_start(rest, request);
    void *args = va_arg(rest, void *);
    va_end(rest);
    if (!device_of(fd)) return syscall(SYS_ioctl, fd, request, args);

    int error = _IOC_TYPE(request) == AMDKFD_IOCTL_BASE ? answer(_IOC_NR(request), args) : EINVAL;
    if (!error) return 0;
    TRACE("refused the ioctl %#lx: %s\n", request, strerror(error));
    errno = error;
    return -1;
}
