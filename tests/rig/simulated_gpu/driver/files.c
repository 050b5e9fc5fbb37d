// Sends the paths of the device nodes and of sysfs to the fake machine, and maps device memory.
#include "driver.h"

#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <semaphore.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#define IN_LIBC(function) ((__typeof__(&function))dlsym(RTLD_NEXT, #function))
#define RENDER_NODE "/dev/dri/renderD"

enum { MAX_DESCRIPTORS = 4096 };
static int devices[MAX_DESCRIPTORS];

int device_of(int fd) { return fd >= 0 && fd < MAX_DESCRIPTORS ? devices[fd] : NO_DEVICE; }

static int remember(int fd, int device) {
    if (fd >= 0 && fd < MAX_DESCRIPTORS) devices[fd] = device;
    return fd;
}

int duplicate_device(int fd) { return remember(fcntl(fd, F_DUPFD_CLOEXEC, 3), device_of(fd)); }

static bool starts_with(const char *text, const char *start) { return !strncmp(text, start, strlen(start)); }

static int device_at(const char *path) {
    if (!strcmp(path, "/dev/kfd")) return KFD_DEVICE;
    return starts_with(path, RENDER_NODE) ? atoi(path + strlen(RENDER_NODE)) : NO_DEVICE;
}

static const char *redirect(const char *path, char buffer[static FILENAME_MAX]) {
    // A container has only the nodes that its engine passed, and a test should notice a missing one.
    if (device_at(path)) return getenv("SIMULATED_GPU_IN_CONTAINER") ? path : in_machine(path, buffer);
    bool ours = starts_with(path, "/sys/devices/virtual/kfd") || starts_with(path, "/sys/class/kfd") ||
                starts_with(path, "/sys/module/amdgpu") || !strcmp(path, "/proc/modules");
    return ours ? in_machine(path, buffer) : path;
}

// open and mmap go straight to the kernel, since dlsym may itself call them.
EXPORT int open(const char *path, int flags, ...) {
    va_list rest;
    va_start(rest, flags);
    int mode = va_arg(rest, int);
    va_end(rest);
    char buffer[FILENAME_MAX];
    return remember(syscall(SYS_openat, AT_FDCWD, redirect(path, buffer), flags, mode), device_at(path));
}
EXPORT int open64(const char *, int, ...) __attribute__((alias("open")));

EXPORT int close(int fd) { return IN_LIBC(close)(remember(fd, NO_DEVICE)); }

EXPORT FILE *fopen(const char *path, const char *mode) {
    char buffer[FILENAME_MAX];
    return IN_LIBC(fopen)(path ? redirect(path, buffer) : path, mode);
}
EXPORT FILE *fopen64(const char *, const char *) __attribute__((alias("fopen")));

EXPORT DIR *opendir(const char *path) {
    char buffer[FILENAME_MAX];
    return IN_LIBC(opendir)(redirect(path, buffer));
}

// Device memory is ordinary memory. It is always writable, because the queues' threads are the GPU.
EXPORT void *mmap(void *address, size_t size, int protection, int flags, int fd, off_t offset) {
    if (device_of(fd) && !(flags & MAP_ANONYMOUS)) {
        protection = PROT_READ | PROT_WRITE;
        flags = (flags & MAP_FIXED) | MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
        fd = -1;
        offset = 0;
    }
    return (void *)syscall(SYS_mmap, address, size, protection, flags, fd, offset);
}
EXPORT void *mmap64(void *, size_t, int, int, int, off_t) __attribute__((alias("mmap")));

// An old libhsakmt would leave a lock in the real /dev/shm. It manages without.
EXPORT sem_t *sem_open(const char *name, int flags, ...) {
    if (strstr(name, "hsakmt")) {
        errno = EACCES;
        return SEM_FAILED;
    }
    va_list rest;
    va_start(rest, flags);
    int mode = va_arg(rest, int);
    int value = va_arg(rest, int);
    va_end(rest);
    return IN_LIBC(sem_open)(name, flags, mode, value);
}
