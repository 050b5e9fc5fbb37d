// A stand-in for the amdkfd driver, preloaded into the one process that it serves.
// This header lists what each file offers the others.
#pragma once
#define _GNU_SOURCE
#include <errno.h>
#include <linux/kfd_ioctl.h>
#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// Only what replaces a function of libc or libdrm is visible outside the library.
#define EXPORT __attribute__((visibility("default")))
#define LOAD(pointer) __atomic_load_n(pointer, __ATOMIC_ACQUIRE)
#define STORE(pointer, value) __atomic_store_n(pointer, value, __ATOMIC_RELEASE)
#define POINTER(address) ((void *)(uintptr_t)(address))
#define TRACE(...) ((void)(getenv("SIMULATED_GPU_TRACE") && fprintf(stderr, "simulated GPU: " __VA_ARGS__)))

// These agree with tests/rig/sysfs.py.
enum { FIRST_GPU_ID = 1000, FIRST_RENDER_MINOR = 128, FIRST_PCI_BUS = 3 };
// Any will do, since every mapping of a device is fresh memory. The runtime takes 0 for a failure.
enum { MMAP_OFFSET = 1 << 20 };

// machine.c
const char *in_machine(const char *path, char buffer[static FILENAME_MAX]);
long gpu_property(uint32_t gpu_id, const char *name);  // -1 if there is no such GPU
int gfx_major(uint32_t gpu_id);
void log_to_kernel(uint32_t gpu_id, const char *message);
uint64_t nanoseconds(void);

// files.c
enum { NO_DEVICE = 0, KFD_DEVICE = 1 };  // any other device is a render node, known by its minor number
int device_of(int fd);
int duplicate_device(int fd);

// memory.c. Here and below, a function that answers an ioctl returns 0 or an errno value.
int describe_apertures(struct kfd_ioctl_get_process_apertures_new_args *args);
int allocate_memory(struct kfd_ioctl_alloc_memory_of_gpu_args *args);
int free_memory(struct kfd_ioctl_free_memory_of_gpu_args *args);
uint64_t vram_size(uint32_t gpu_id);
uint64_t allocation_start(uint64_t gpu_address);  // 0 if it lies in none
void *on_host(uint64_t gpu_address);

// events.c
int create_event(struct kfd_ioctl_create_event_args *args);
int destroy_event(uint32_t id);
int set_event(uint32_t id, bool set);
int wait_for_events(struct kfd_ioctl_wait_events_args *args);
void raise_exception(uint32_t type, struct kfd_event_data data);

// queues.c, and the two kinds of queue in aql.c and sdma.c
struct queue {
    struct kfd_ioctl_create_queue_args args;
    bool gfx8;
    bool live;
    pthread_t thread;
};
enum progress { ADVANCED, WAITING, STUCK };
int create_queue(struct kfd_ioctl_create_queue_args *args);
int destroy_queue(uint32_t id);
enum progress take_aql_packet(struct queue *queue);
enum progress take_sdma_packet(struct queue *queue);

// code_objects.c
void name_kernel(uint64_t descriptor, char *name, size_t size);  // "" if it has none

// kernels.c
void run_on_host(const char *name, const uint64_t *arguments, uint32_t grid_size);

// failures.c
bool failure_strikes(uint32_t gpu_id, const char *kernel, uint64_t address);
