/* From the files that a forge lists to a request for their review. No I/O. */
#ifndef WEIR_FORGE_PATCHES_H
#define WEIR_FORGE_PATCHES_H

#include "forge/forge.h"

/* Zero it, and call patches_fini. Nothing in it is masked, so none of it may be stored or logged. */
struct patches {
    struct buf files; /* of struct changed_file */
    struct arena arena;
    size_t bytes;
    int128 changed_lines;
    bool has_unlisted; /* files, as the listing was not read to its end */
};

/* Copies a file. One that there is no room for is withheld. False once no more can be taken. */
bool patches_add(struct patches *patches, struct changed_file file);

/* Appends the kept request, which is masked. It may take long, and is safe from any thread. */
bool patches_write_request(const struct patches *patches, const struct pull *pull, struct str model,
                           struct buf *kept, struct fault *fault);

void patches_fini(struct patches *patches);

#endif
