/* Backups of an embedded store. One is a folder laid out as a data directory is, with a manifest that
 * `sha256sum --check` reads too. The manifest is written last, so a folder without one is no backup. */
#ifndef WEIR_STORE_BACKUP_H
#define WEIR_STORE_BACKUP_H

#include <stdint.h>

#include "base/fault.h"

#define MANIFEST_NAME "MANIFEST"
#define MANIFEST_MAGIC "# weir backup "
#define MANIFEST_OPENING MANIFEST_MAGIC "1 " /* and the time */

struct backup_facts {
    int64_t begun_ms; /* it has all that was acknowledged by then */
    int64_t files, bytes;
};

/* Both write only to a folder that is absent or empty, and empty it again if they fail. */

/* A server may be using the directory, or start or stop meanwhile. None of its calls waits for this. */
bool backup_take(const char *data_dir, const char *backup_dir, struct backup_facts *facts,
                 struct fault *fault);

/* Refuses a backup that differs from its manifest. To the next server, the result is what a crash left. */
bool backup_restore(const char *backup_dir, const char *data_dir, struct backup_facts *facts,
                    struct fault *fault);

#endif
