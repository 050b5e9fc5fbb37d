// Events, on which the runtime sleeps until a queue finishes something or the GPU fails.
#include "driver.h"

#include <time.h>

// A signal event's id is also its slot in a page of 4096, so the other kinds are numbered above that.
enum { SIGNAL_SLOTS = 4096, MAX_EVENTS = 2 * SIGNAL_SLOTS };

static struct event {
    bool used;
    bool set;
    bool auto_reset;
    uint32_t type;
    struct kfd_event_data exception;
} events[MAX_EVENTS];
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;

int create_event(struct kfd_ioctl_create_event_args *args) {
    bool is_signal = args->event_type == KFD_IOC_EVENT_SIGNAL;
    uint32_t id = is_signal ? 1 : SIGNAL_SLOTS, end = is_signal ? SIGNAL_SLOTS : MAX_EVENTS;
    pthread_mutex_lock(&lock);
    while (id < end && events[id].used) id++;
    if (id < end)
        events[id] = (struct event){.used = true, .auto_reset = args->auto_reset, .type = args->event_type};
    pthread_mutex_unlock(&lock);
    if (id == end) return ENOSPC;
    args->event_id = args->event_trigger_data = args->event_slot_index = id;
    args->event_page_offset = is_signal ? MMAP_OFFSET : 0;
    return 0;
}

int destroy_event(uint32_t id) {
    if (id >= MAX_EVENTS) return EINVAL;
    pthread_mutex_lock(&lock);
    events[id].used = false;
    pthread_mutex_unlock(&lock);
    return 0;
}

int set_event(uint32_t id, bool set) {
    if (id >= MAX_EVENTS) return EINVAL;
    pthread_mutex_lock(&lock);
    events[id].set = set;
    pthread_cond_broadcast(&changed);
    pthread_mutex_unlock(&lock);
    return 0;
}

void raise_exception(uint32_t type, struct kfd_event_data data) {
    pthread_mutex_lock(&lock);
    for (struct event *event = events; event < events + MAX_EVENTS; event++) {
        if (!event->used || event->type != type) continue;
        event->exception = data;
        event->set = true;
    }
    pthread_cond_broadcast(&changed);
    pthread_mutex_unlock(&lock);
}

static bool wait_is_over(const struct kfd_ioctl_wait_events_args *args) {
    const struct kfd_event_data *awaited = POINTER(args->events_ptr);
    uint32_t set = 0;
    for (uint32_t i = 0; i < args->num_events; i++) set += events[awaited[i].event_id].set;
    return args->wait_for_all ? set == args->num_events : set > 0;
}

static struct timespec in_milliseconds(uint32_t milliseconds) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    uint64_t later = now.tv_nsec + milliseconds * 1000000ull;
    return (struct timespec){now.tv_sec + later / 1000000000, later % 1000000000};
}

int wait_for_events(struct kfd_ioctl_wait_events_args *args) {
    struct kfd_event_data *awaited = POINTER(args->events_ptr);
    struct timespec deadline = in_milliseconds(args->timeout);
    bool timed_out = false;
    pthread_mutex_lock(&lock);
    while (!timed_out && !wait_is_over(args)) timed_out = pthread_cond_timedwait(&changed, &lock, &deadline);
    for (uint32_t i = 0; !timed_out && i < args->num_events; i++) {
        struct event *event = &events[awaited[i].event_id];
        // The data of a memory exception is the largest in its union, so this copies the other kinds too.
        if (event->set && event->type != KFD_IOC_EVENT_SIGNAL)
            awaited[i].memory_exception_data = event->exception.memory_exception_data;
        if (event->auto_reset) event->set = false;
    }
    pthread_mutex_unlock(&lock);
    args->wait_result = timed_out ? KFD_IOC_WAIT_RESULT_TIMEOUT : KFD_IOC_WAIT_RESULT_COMPLETE;
    return 0;
}
