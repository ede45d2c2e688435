#include "cli/patience.h"

#include "cli/terminal.h"

enum {
    RECONNECT_MS = 500,
    PATIENCE_MS = 300000,
};

bool wait_for_server(const struct admin *admin, int64_t *since_ms, struct progress *progress,
                     const struct fault *fault) {
    if (!admin_server_is_away(admin) || (*since_ms && steady_now_ms() - *since_ms >= PATIENCE_MS))
        return false;
    if (!*since_ms) {
        *since_ms = steady_now_ms();
        progress_break(progress);
        fprintf(stderr, "Trying again for %d seconds: ", PATIENCE_MS / 1000);
        terminal_say("", str_from(fault->message));
    }
    uv_sleep(RECONNECT_MS);
    return true;
}
