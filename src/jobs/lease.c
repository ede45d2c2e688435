#include "jobs/lease.h"

#include "base/log.h"
#include "jobs/run.h"

enum {
    RENEW_MS = 250 /* a quarter of the least jobs.lease, so that no reload can shorten that too far */
};

static void on_renewal(struct timer *timer) {
    CONTAINER_OF(timer, struct lease, renewal)->is_renewed = true;
    timer_set(timer, RENEW_MS);
}

void lease_open(struct lease *lease, struct loop *loop) {
    timer_init(&lease->renewal, loop, on_renewal);
    on_renewal(&lease->renewal);
}

void lease_close(struct lease *lease) {
    timer_close(&lease->renewal, NULL);
}

void leases_tick(struct keeper *keeper, int64_t tick_ms) {
    for (size_t i = 0; i < keeper->crew_count; i++) {
        struct lease *lease = &keeper->crews[i]->lease;
        lease->age_ms = atomic_exchange(&lease->is_renewed, false) ? 0 : lease->age_ms + tick_ms;
        bool has_lapsed = lease->age_ms >= keeper->config->jobs.lease_ms;
        if (has_lapsed != lease->has_lapsed)
            LOG(has_lapsed ? LOG_WARN : LOG_INFO, "thread %zu %s", i + 1,
                has_lapsed ? "has not renewed its lease, so its jobs go to any other" : "takes jobs again");
        lease->has_lapsed = has_lapsed;
    }
    for (size_t i = 0; i < keeper->crew_count && leases_any_held(keeper);
         i++) /* or nobody could take them over */
        if (keeper->crews[i]->lease.has_lapsed)
            runs_take_back(keeper, keeper->crews[i]);
}

bool leases_any_held(const struct keeper *keeper) {
    for (size_t i = 0; i < keeper->crew_count; i++)
        if (!keeper->crews[i]->lease.has_lapsed)
            return true;
    return false;
}

/* One that is late to renew may be stalling, and would waste the job's delivery. */
struct crew *leases_next_holder(struct keeper *keeper) {
    for (size_t tries = 0;; tries++) {
        struct crew *crew = keeper->crews[keeper->next_crew++ % keeper->crew_count];
        if (!crew->lease.has_lapsed && (crew->lease.age_ms <= 2 * RENEW_MS || tries >= keeper->crew_count))
            return crew;
    }
}
