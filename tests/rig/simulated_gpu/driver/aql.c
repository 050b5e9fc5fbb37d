// Compute queues, which hold AQL packets: kernel launches and barriers.
// The layouts are HSA's. They are spelled out here so that the driver builds without ROCm's headers.
#include "driver.h"

enum { VENDOR_PACKET, INVALID_PACKET, KERNEL_DISPATCH, BARRIER_AND, AGENT_DISPATCH, BARRIER_OR };
enum { VENDOR_BARRIER_ON_VALUE = 2, PM4_TYPE_3 = 3, BARRIER_SIGNALS = 5 };
enum { EQUAL, NOT_EQUAL, LESS, AT_LEAST };

struct signal {  // amd_signal_t
    int64_t kind;
    int64_t value;
    uint64_t event_mailbox;
    uint32_t event_id;
    uint64_t start_time;
    uint64_t end_time;
};

struct packet {
    uint32_t header;  // the type is the lowest byte, and a vendor packet's format the third
    uint32_t unused;
    union {
        struct {
            uint32_t unused1;
            uint32_t grid_size[3];
            uint32_t unused2[2];
            uint64_t descriptor;
            const uint64_t *arguments;
        } dispatch;
        struct signal *barrier[BARRIER_SIGNALS];
        struct {
            struct signal *signal;
            int64_t value;
            int64_t mask;
            uint32_t condition;
        } value_barrier;
    };
    uint64_t reserved;
    struct signal *completion;
};
_Static_assert(sizeof(struct packet) == 64, "an AQL packet has 64 bytes");

static uint8_t type_of(const struct packet *packet) { return LOAD(&packet->header); }

static bool barrier_holds(const struct packet *packet) {
    int awaited = 0, done = 0;
    for (int i = 0; i < BARRIER_SIGNALS; i++) {
        if (!packet->barrier[i]) continue;
        awaited++;
        done += LOAD(&packet->barrier[i]->value) == 0;
    }
    return type_of(packet) == BARRIER_AND ? done < awaited : awaited && !done;
}

static bool value_barrier_holds(const struct packet *packet) {
    uint8_t format = packet->header >> 16;
    if (format != VENDOR_BARRIER_ON_VALUE || !packet->value_barrier.signal) return false;
    int64_t value = LOAD(&packet->value_barrier.signal->value) & packet->value_barrier.mask;
    int64_t wanted = packet->value_barrier.value;
    switch (packet->value_barrier.condition) {
    case EQUAL: return value != wanted;
    case NOT_EQUAL: return value == wanted;
    case LESS: return value >= wanted;
    default: return value < wanted;
    }
}

static enum progress launch(const struct queue *queue, const struct packet *packet) {
    char name[1024];
    name_kernel(packet->dispatch.descriptor, name, sizeof name);
    TRACE("kernel '%s' on GPU %u\n", name, queue->args.gpu_id - FIRST_GPU_ID);
    if (failure_strikes(queue->args.gpu_id, name, packet->dispatch.descriptor)) return STUCK;
    run_on_host(name, packet->dispatch.arguments, packet->dispatch.grid_size[0]);
    return ADVANCED;
}

static enum progress execute(const struct queue *queue, const struct packet *packet) {
    switch (type_of(packet)) {
    case INVALID_PACKET: return WAITING;  // the runtime is still writing it
    case KERNEL_DISPATCH: return launch(queue, packet);
    case BARRIER_AND:
    case BARRIER_OR: return barrier_holds(packet) ? WAITING : ADVANCED;
    case VENDOR_PACKET: return value_barrier_holds(packet) ? WAITING : ADVANCED;
    default: return ADVANCED;
    }
}

static void complete(struct signal *signal, uint64_t start_time) {
    // These are read first, since the runtime may free the signal as soon as its value drops.
    bool has_event = signal->event_mailbox;
    uint32_t event_id = signal->event_id;
    signal->start_time = start_time;
    signal->end_time = nanoseconds();
    __atomic_fetch_sub(&signal->value, 1, __ATOMIC_ACQ_REL);
    if (has_event) set_event(event_id, true);
}

// amd_queue_t, of which the driver is told only where the read index is.
struct queue_header {
    uint32_t unused1[6];
    uint32_t packets;  // 0 until the runtime has filled the header in
    uint32_t unused2[7];
    uint64_t write_index;
    uint32_t unused3[16];
    uint64_t read_index;
};

enum progress take_aql_packet(struct queue *queue) {
    struct queue_header *header =
        POINTER(queue->args.read_pointer_address - offsetof(struct queue_header, read_index));
    uint64_t index = header->read_index, start_time = nanoseconds();
    if (index >= LOAD(&header->write_index) || !header->packets) return WAITING;
    struct packet *packet = (struct packet *)POINTER(queue->args.ring_base_address) + index % header->packets;

    // On gfx8 a slot may hold raw PM4, which only flushes caches and has no signal.
    bool pm4 = queue->gfx8 && LOAD(&packet->header) >> 30 == PM4_TYPE_3;
    enum progress progress = pm4 ? ADVANCED : execute(queue, packet);
    if (progress != ADVANCED) return progress;
    struct signal *completion = pm4 ? NULL : packet->completion;
    STORE(&packet->header, INVALID_PACKET);
    STORE(&header->read_index, index + 1);
    if (completion) complete(completion, start_time);
    return ADVANCED;
}
