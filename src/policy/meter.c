#include "policy/meter.h"

/* A charge leaves a rolling window at most this fraction of its length late, and never early. */
enum {
    SLICES_PER_WINDOW = 4096
};

struct slice {
    int128 amount;
    int64_t last_ms; /* no charge in it is later */
};

static struct slice *slices_of(const struct meter *meter) {
    return (struct slice *)(void *)meter->slices.at;
}

static size_t slice_count(const struct meter *meter) {
    return meter->slices.len / sizeof(struct slice);
}

static bool is_rolling(const struct meter *meter) {
    return meter->budget->rolling_ms != UNSET;
}

void meter_init(struct meter *meter, const struct budget *budget, int64_t now_ms) {
    *meter = (struct meter){.budget = budget};
    meter_advance(meter, now_ms);
}

void meter_fini(struct meter *meter) {
    buf_release(&meter->slices);
}

static void roll(struct meter *meter, int64_t now_ms) {
    meter->window = (struct window){now_ms - meter->budget->rolling_ms + 1, NEVER};
    const struct slice *slices = slices_of(meter);
    while (meter->expired < slice_count(meter) && slices[meter->expired].last_ms < meter->window.start_ms)
        meter->used -= slices[meter->expired++].amount;
    if (meter->expired * 2 > slice_count(meter)) {
        buf_consume(&meter->slices, meter->expired * sizeof *slices);
        meter->expired = 0;
    }
}

void meter_advance(struct meter *meter, int64_t now_ms) {
    if (is_rolling(meter)) {
        roll(meter, now_ms);
    } else if (now_ms >= meter->window.end_ms) {
        meter->window = calendar_window(meter->budget->period, meter->budget->timezone.at, now_ms);
        meter->used = 0;
    }
}

/* The slice for a moment, which is made if need be. NULL when out of memory. */
static struct slice *slice_at(struct meter *meter, int64_t at_ms) {
    int64_t width_ms = meter->budget->rolling_ms / SLICES_PER_WINDOW + 1;
    int64_t last_ms = at_ms - at_ms % width_ms + width_ms - 1;
    size_t count = slice_count(meter), index = count;
    while (index > meter->expired && slices_of(meter)[index - 1].last_ms >= last_ms)
        index--;
    if (index < count && slices_of(meter)[index].last_ms == last_ms)
        return &slices_of(meter)[index];

    if (!buf_reserve(&meter->slices, sizeof(struct slice)))
        return NULL;
    struct slice *slice = &slices_of(meter)[index];
    memmove(slice + 1, slice, (count - index) * sizeof *slice);
    meter->slices.len += sizeof *slice;
    *slice = (struct slice){.last_ms = last_ms};
    return slice;
}

void meter_charge(struct meter *meter, int64_t at_ms, int128 amount) {
    if (at_ms < meter->window.start_ms || amount == 0)
        return;
    meter->used += amount;
    /* A charge that got no slice never expires, which errs on the safe side. */
    struct slice *slice = is_rolling(meter) ? slice_at(meter, at_ms) : NULL;
    if (slice)
        slice->amount += amount;
}

int64_t meter_refills_at(const struct meter *meter, int128 amount) {
    if (amount > meter->budget->limit)
        return NEVER;
    int128 used = meter->used;
    for (size_t i = meter->expired; i < slice_count(meter); i++) {
        used -= slices_of(meter)[i].amount;
        if (used + amount <= meter->budget->limit)
            return slices_of(meter)[i].last_ms + meter->budget->rolling_ms;
    }
    return meter->window.end_ms;
}
