#include "gateway/watch.h"

#include "observe/audit.h"
#include <signal.h>
#include <sys/stat.h>

enum {
    LOOK_EVERY_MS = 500
};

/* It follows links, since Kubernetes swaps one. */
static uint64_t stamp_of(struct str path) {
    struct stat status;
    if (!path.len || stat(path.at, &status) != 0)
        return 0;
    int64_t facts[] = {(int64_t)status.st_ino, status.st_size, status.st_ctim.tv_sec, status.st_ctim.tv_nsec};
    return XXH3_64bits(facts, sizeof facts);
}

static uint64_t stamp_files(struct watch *watch) {
    const struct config *config = station_view(watch->station)->config;
    return stamp_of(config->path) + stamp_of(config->catalog_file);
}

static void reload(struct watch *watch) {
    watch->is_wanted = watch->is_reloading;
    if (watch->is_reloading || watch->station->gateway->is_leaving)
        return;
    watch->is_reloading = true;
    watch->loaded = watch->seen = stamp_files(watch);
    port_send(watch->station->port, &watch->errand);
}

static void on_run(struct errand *errand) {
    struct gateway *gateway = CONTAINER_OF(errand, struct watch, errand)->station->gateway;
    struct buf unheeded = {0};
    if (gateway_reload(gateway, &unheeded, &(struct fault){0}))
        audit_change(gateway->data_dir,
                     &(struct admin_change){.actor = STR("config_file"), .action = STR("reload")});
    buf_release(&unheeded);
}

static void on_done(struct errand *errand) {
    struct watch *watch = CONTAINER_OF(errand, struct watch, errand);
    watch->is_reloading = false;
    if (watch->is_wanted)
        reload(watch);
}

static void on_hang_up(uv_signal_t *handle, int number) {
    (void)number;
    reload(CONTAINER_OF(handle, struct watch, hang_up));
}

/* Half a file may be a valid one with no budgets, so a change counts only once it has stood still. */
static void on_timer(struct timer *timer) {
    struct watch *watch = CONTAINER_OF(timer, struct watch, timer);
    uint64_t stamp = stamp_files(watch);
    if (stamp != watch->loaded && stamp == watch->seen && station_view(watch->station)->config->watch)
        reload(watch);
    watch->seen = stamp;
    timer_set(timer, LOOK_EVERY_MS);
}

void watch_start(struct watch *watch, struct station *station) {
    *watch = (struct watch){station, .errand = {.run = on_run, .done = on_done}};
    watch->loaded = watch->seen = stamp_files(watch);
    uv_signal_init(&station->loop->uv, &watch->hang_up);
    uv_signal_start(&watch->hang_up, on_hang_up, SIGHUP);
    timer_init(&watch->timer, station->loop, on_timer);
    timer_set(&watch->timer, LOOK_EVERY_MS);
}

void watch_stop(struct watch *watch) {
    if (!watch->station)
        return;
    uv_close((uv_handle_t *)&watch->hang_up, NULL);
    signal(SIGHUP, SIG_IGN); /* libuv has put back the default, which would end the last flush */
    timer_close(&watch->timer, NULL);
}
