// Makes the GPU fail on purpose. `Failure` in ../__init__.py sets the variables, and says what each means.
#include "driver.h"

#include <fcntl.h>
#include <sys/stat.h>

static bool has_size(char *map_line, long size) {
    struct stat file;
    char *path = strchr(strsep(&map_line, "\n"), '/');
    return path && !stat(path, &file) && file.st_size == size;
}

// A culprit is a part of a file's name, or its size in bytes.
static bool is_loaded(const char *culprit) {
    long size = culprit[strspn(culprit, "0123456789")] ? 0 : atol(culprit);
    FILE *maps = fopen("/proc/self/maps", "re");
    char line[FILENAME_MAX];
    bool found = false;
    while (maps && !found && fgets(line, sizeof line, maps))
        found = size ? has_size(line, size) : strstr(line, culprit) != NULL;
    if (maps) fclose(maps);
    return found;
}

static bool culprit_is_loaded(void) {
    const char *culprits = getenv("SIMULATED_GPU_CULPRITS");
    if (!culprits) return true;
    char *list = strdupa(culprits);
    for (char *name; (name = strsep(&list, ","));)
        if (is_loaded(name)) return true;
    return false;
}

// A number from 0 to 1. Every machine draws the same series, so that a test of a flaky failure is steady.
// The length of a file counts the draws, across processes.
static double draw(void) {
    char path[FILENAME_MAX];
    int fd = open(in_machine("/draws", path), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666);
    if (fd < 0 || write(fd, ".", 1) != 1) {
        perror("simulated GPU: a failure by chance needs a writable machine folder");
        _exit(99);
    }
    unsigned short state[3] = {1, 2, 3};
    double number = 0;
    for (off_t draws = lseek(fd, 0, SEEK_CUR); draws > 0; draws--) number = erand48(state);
    close(fd);
    return number;
}

static bool doomed;

static void decide_fate(void) {
    const char *chance = getenv("SIMULATED_GPU_CHANCE");
    doomed = culprit_is_loaded() && (!chance || draw() < atof(chance));
}

static void fault(uint32_t gpu_id, uint64_t address) {
    log_to_kernel(gpu_id, "[gfxhub] page fault (src_id:0 ring:24 vmid:8 pasid:32770)");
    struct kfd_hsa_memory_exception_data data = {.failure.NotPresent = 1, .va = address, .gpu_id = gpu_id};
    raise_exception(KFD_IOC_EVENT_MEMORY, (struct kfd_event_data){.memory_exception_data = data});
}

static void reset(uint32_t gpu_id) {
    log_to_kernel(gpu_id, "GPU reset begin!");
    log_to_kernel(gpu_id, "GPU reset(1) succeeded!");
    // The runtime ignores a reset that lost no memory.
    struct kfd_hsa_hw_exception_data data = {.memory_lost = 1, .gpu_id = gpu_id};
    raise_exception(KFD_IOC_EVENT_HW_EXCEPTION, (struct kfd_event_data){.hw_exception_data = data});
}

// Asked before each kernel and each copy. If the answer is yes the queue stops, which is all that a hang is.
bool failure_strikes(uint32_t gpu_id, const char *kernel, uint64_t address) {
    const char *kind = getenv("SIMULATED_GPU_FAILURE");
    const char *only_kernel = getenv("SIMULATED_GPU_KERNEL"), *only_gpu = getenv("SIMULATED_GPU_INDEX");
    if (!kind || (only_kernel && !strstr(kernel, only_kernel))) return false;
    if (only_gpu && gpu_id != FIRST_GPU_ID + strtoul(only_gpu, NULL, 10)) return false;
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, decide_fate);
    if (!doomed) return false;
    const uint64_t far_beyond = 1ull << 40;  // so that the address lies in no allocation
    if (!strcmp(kind, "fault")) fault(gpu_id, address + far_beyond);
    if (!strcmp(kind, "reset")) reset(gpu_id);
    return true;
}
