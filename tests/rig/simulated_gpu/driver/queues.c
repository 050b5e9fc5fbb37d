// Each queue has a thread that plays the GPU. It polls the ring, so doorbells need no handling.
#include "driver.h"

enum { MAX_QUEUES = 1024, POLL_MICROSECONDS = 200, DOORBELL_BYTES = 8 };
// The runtime adds all of the low 32 bits to the doorbell page's address, so the base must lie above them.
static const uint64_t DOORBELL_BASE = 3ull << 62;

static struct queue queues[MAX_QUEUES];
static uint32_t count;

static void *serve(void *given) {
    struct queue *queue = given;
    bool compute = queue->args.queue_type == KFD_IOC_QUEUE_TYPE_COMPUTE_AQL;
    while (LOAD(&queue->live)) {
        enum progress progress = compute ? take_aql_packet(queue) : take_sdma_packet(queue);
        if (progress == STUCK) break;
        if (progress == WAITING) usleep(POLL_MICROSECONDS);
    }
    return NULL;
}

int create_queue(struct kfd_ioctl_create_queue_args *args) {
    args->queue_id = __atomic_fetch_add(&count, 1, __ATOMIC_RELAXED);
    if (args->queue_id >= MAX_QUEUES) return ENOMEM;
    bool gfx8 = gfx_major(args->gpu_id) == 8;
    args->doorbell_offset = DOORBELL_BASE + (gfx8 ? 0 : args->queue_id * DOORBELL_BYTES);
    struct queue *queue = &queues[args->queue_id];
    *queue = (struct queue){.args = *args, .gfx8 = gfx8, .live = true};
    return pthread_create(&queue->thread, NULL, serve, queue);
}

int destroy_queue(uint32_t id) {
    if (id >= MAX_QUEUES || !queues[id].live) return EINVAL;
    STORE(&queues[id].live, false);
    return pthread_join(queues[id].thread, NULL);
}
