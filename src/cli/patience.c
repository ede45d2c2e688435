#include "cli/patience.h"

#include "cli/terminal.h"

enum {
    RECONNECT_MS = 500,
    MOST_RECONNECTS = 600,
};

bool wait_for_server(const struct admin *admin, int *tries, struct progress *progress,
                     const struct fault *fault) {
    if (!admin_server_is_away(admin) || *tries == MOST_RECONNECTS)
        return false;
    if ((*tries)++ == 0) {
        progress_break(progress);
        fprintf(stderr, "Trying again for %d seconds: ", MOST_RECONNECTS * RECONNECT_MS / 1000);
        terminal_say("", str_from(fault->message));
    }
    uv_sleep(RECONNECT_MS);
    return true;
}
