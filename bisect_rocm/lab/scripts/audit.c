/* Preloaded for a stack's first run, to log the files that it looks for in vain. The loader's log shows only libraries. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static void note(const char *path) {
    const char *log = getenv("BISECT_ROCM_AUDIT");
    size_t length = path ? strlen(path) : 0;
    char line[1024];
    if (errno != ENOENT || !log || !length || length >= sizeof line || *path != '/') return;
    /* Raw calls, since the usual ones lead back here. */
    long file = syscall(SYS_openat, -100 /* AT_FDCWD */, log, 02002001 /* O_WRONLY | O_APPEND | O_CLOEXEC */);
    if (file >= 0) {
        memcpy(line, path, length);
        line[length] = '\n';
        syscall(SYS_write, file, line, length + 1);
        syscall(SYS_close, file);
    }
    errno = ENOENT;
}

/* Each function, with its result's type, the result that means failure, and the argument that is the path. */
#define FUNCTIONS(EACH)            \
    EACH(open, int, -1, a)         \
    EACH(open64, int, -1, a)       \
    EACH(openat, int, -1, b)       \
    EACH(openat64, int, -1, b)     \
    EACH(access, int, -1, a)       \
    EACH(stat, int, -1, a)         \
    EACH(stat64, int, -1, a)       \
    EACH(__xstat, int, -1, b)      \
    EACH(__xstat64, int, -1, b)    \
    EACH(fopen, void *, NULL, a)   \
    EACH(fopen64, void *, NULL, a) \
    EACH(opendir, void *, NULL, a)

/* On x86-64 each of these takes at most four arguments in registers, so one shape passes them all on. */
#define DECLARE(name, type, failure, path) static type (*real_##name)(void *, void *, void *, void *);
FUNCTIONS(DECLARE)

/* Once, and before the program runs: dlsym takes the loader's lock, and clears what dlerror has to say. */
#define LOOK_UP(name, type, failure, path) real_##name = dlsym(RTLD_NEXT, #name);
__attribute__((constructor)) static void look_up(void) {
    FUNCTIONS(LOOK_UP)
    dlerror(); /* A C library may lack some of them, which the program must not be told. */
}

/* The constructors of the program's own libraries run before this one's, and may open files. */
#define WATCH(name, type, failure, path)                                  \
    type watch_##name(void *a, void *b, void *c, void *d) __asm__(#name); \
    type watch_##name(void *a, void *b, void *c, void *d) {               \
        if (!real_##name) look_up();                                      \
        type result = real_##name(a, b, c, d);                            \
        if (result == failure) note(path);                                \
        return result;                                                    \
    }
FUNCTIONS(WATCH)
