/* Preloaded for runs on the host, to log each program that is started without the stack's ROCm in its environment.
   Such a program has lost LD_DEBUG too, so the loader's log can't show it. Only calls that are safe after vfork are made. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

extern char **environ;
static char tree[4096], log_path[4096];

/* These are given the environment, and drop it themselves. */
static const char *const LAUNCHERS[] = {"sudo", "doas", "su", "pkexec", "ssh", "systemd-run", NULL};

/* PATH alone leads to no library. */
static int names_tree(char *const *words) {
    for (; words && *words; words++)
        if (strncmp(*words, "PATH=", 5) && strstr(*words, tree)) return 1;
    return 0;
}

static int exports_little(char *const *words) {
    for (; words && *words; words++) {
        const char *value = !strcmp(*words, "--export") ? words[1] : NULL;
        if (!strncmp(*words, "--export=", 9) || !strncmp(*words, "SLURM_EXPORT_ENV=", 17)) value = strchr(*words, '=');
        if (value) return !strcasestr(value, "ALL") && !strstr(value, "LD_LIBRARY_PATH");
    }
    return 0;
}

static int drops_environment(const char *name, char *const *argv, char *const *envp) {
    const char *const *launcher;
    if (!strcmp(name, "srun")) return exports_little(argv) || exports_little(envp);
    for (launcher = LAUNCHERS; *launcher; launcher++)
        if (!strcmp(name, *launcher)) return 1;
    return 0;
}

/* A line is "launcher NAME" or "cleared NAME". */
static void note(const char *path, char *const *argv, char *const *envp) {
    const char *slash = path ? strrchr(path, '/') : NULL, *name = slash ? slash + 1 : path;
    char line[300];
    long file;
    if (!*tree || !name || strlen(name) > 255 || names_tree(argv)) return;
    if (drops_environment(name, argv, envp)) strcpy(line, "launcher ");
    else if (!names_tree(envp)) strcpy(line, "cleared ");
    else return;
    /* A search of PATH tries many that are not there. */
    if (slash && syscall(SYS_faccessat, AT_FDCWD, path, X_OK)) return;
    strcat(strcat(line, name), "\n");
    file = syscall(SYS_openat, AT_FDCWD, log_path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666);
    if (file < 0) return;
    syscall(SYS_write, file, line, strlen(line));
    syscall(SYS_close, file);
}

/* Each function, with its arguments that are the program, its words and its environment. */
#define FUNCTIONS(EACH)         \
    EACH(execve, a, b, c)       \
    EACH(execvpe, a, b, c)      \
    EACH(execv, a, b, environ)  \
    EACH(execvp, a, b, environ) \
    EACH(posix_spawn, b, e, f)  \
    EACH(posix_spawnp, b, e, f)

#define DECLARE(name, path, argv, envp) static int (*real_##name)(void *, void *, void *, void *, void *, void *);
FUNCTIONS(DECLARE)

/* Before the program runs, since it may clear its own environment. */
#define LOOK_UP(name, path, argv, envp) real_##name = dlsym(RTLD_NEXT, #name);
__attribute__((constructor)) static void look_up(void) {
    const char *rocm = getenv("BISECT_ROCM_TREE"), *stack = getenv("BISECT_ROCM_STACK");
    FUNCTIONS(LOOK_UP)
    if (!rocm || !stack || strlen(rocm) >= sizeof tree || strlen(stack) + 20 >= sizeof log_path) return;
    strcpy(tree, rocm);
    strcat(strcpy(log_path, stack), "/step/launches");
}

/* All their arguments are pointers, so one shape passes them all on. */
#define WATCH(name, path, argv, envp)                                                      \
    int watch_##name(void *a, void *b, void *c, void *d, void *e, void *f) __asm__(#name); \
    int watch_##name(void *a, void *b, void *c, void *d, void *e, void *f) {               \
        if (!real_##name) look_up();                                                       \
        note(path, argv, envp);                                                            \
        return real_##name(a, b, c, d, e, f);                                              \
    }
FUNCTIONS(WATCH)
