// Copy queues, which hold SDMA packets. A packet is a run of 32-bit words whose first byte says what to do.
#include "driver.h"

enum operation {
    NOP = 0, COPY = 1, FENCE = 5, TRAP = 6, POLL = 8, ATOMIC_ADD = 10, FILL = 11, TIMESTAMP = 13, FLUSH = 17,
};
enum { LINEAR_COPY = 0, COUNT_MASK = 0x3fffffff, EVENT_MASK = 0xfffffff, NOP_COUNT_MASK = 0x3fff };

static const uint32_t WORDS_IN[] = {
    [NOP] = 1, [COPY] = 7, [FENCE] = 4, [TRAP] = 2, [POLL] = 6,
    [ATOMIC_ADD] = 8, [FILL] = 5, [TIMESTAMP] = 3, [FLUSH] = 5,
};

static uint64_t joined(const uint32_t *words) { return words[0] | (uint64_t)words[1] << 32; }

static void *address_in(const uint32_t *words) { return on_host(joined(words)); }

// After gfx8, a count is stored less one.
static size_t bytes_in(const struct queue *queue, uint32_t word) {
    return (word & COUNT_MASK) + !queue->gfx8;
}

static _Noreturn void give_up(uint32_t header) {
    fprintf(stderr, "simulated GPU: the SDMA packet %#x is not simulated\n", header);
    _exit(99);
}

static enum progress execute(const struct queue *queue, const uint32_t *packet) {
    switch ((uint8_t)packet[0]) {
    case COPY:
        if ((uint8_t)(packet[0] >> 8) != LINEAR_COPY) give_up(packet[0]);
        TRACE("copy on GPU %u\n", queue->args.gpu_id - FIRST_GPU_ID);
        if (failure_strikes(queue->args.gpu_id, "", joined(packet + 5))) return STUCK;
        memmove(address_in(packet + 5), address_in(packet + 3), bytes_in(queue, packet[1]));
        break;
    case FENCE: STORE((uint32_t *)address_in(packet + 1), packet[3]); break;
    case TRAP: set_event(packet[1] & EVENT_MASK, true); break;
    case POLL: {
        bool of_memory = packet[0] >> 31;  // and not of a register
        uint32_t wanted = packet[3], mask = packet[4];
        if (of_memory && (LOAD((uint32_t *)address_in(packet + 1)) & mask) != wanted) return WAITING;
        break;
    }
    case ATOMIC_ADD:
        __atomic_fetch_add((uint64_t *)address_in(packet + 1), joined(packet + 3), __ATOMIC_ACQ_REL);
        break;
    case FILL: {
        uint32_t *words = address_in(packet + 1);
        for (size_t i = 0; i * sizeof *words < bytes_in(queue, packet[4]); i++) words[i] = packet[3];
        break;
    }
    case TIMESTAMP: *(uint64_t *)address_in(packet + 1) = nanoseconds(); break;
    case NOP:
    case FLUSH: break;
    default: give_up(packet[0]);
    }
    return ADVANCED;
}

// The pointers count bytes. On gfx8 they have 32 bits and wrap with the ring; later they only grow.
static uint64_t pointer_at(const struct queue *queue, uint64_t address) {
    return queue->gfx8 ? LOAD((uint32_t *)POINTER(address)) : LOAD((uint64_t *)POINTER(address));
}

enum progress take_sdma_packet(struct queue *queue) {
    const struct kfd_ioctl_create_queue_args *ring = &queue->args;
    uint64_t position = pointer_at(queue, ring->read_pointer_address);
    if (position == pointer_at(queue, ring->write_pointer_address)) return WAITING;
    const uint32_t *packet = POINTER(ring->ring_base_address + position % ring->ring_size);
    enum progress progress = execute(queue, packet);
    if (progress != ADVANCED) return progress;

    uint8_t operation = packet[0];
    uint32_t padding = operation == NOP ? packet[0] >> 16 & NOP_COUNT_MASK : 0;
    position += (WORDS_IN[operation] + padding) * sizeof *packet;
    if (queue->gfx8)
        STORE((uint32_t *)POINTER(ring->read_pointer_address), position % ring->ring_size);
    else
        STORE((uint64_t *)POINTER(ring->read_pointer_address), position);
    return ADVANCED;
}
