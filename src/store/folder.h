/* The files that make up an embedded store, and how to copy them between a data directory and a backup,
 * which are laid out alike. A name is a path from the folder, such as "journal/000000000001.journal". */
#ifndef WEIR_STORE_FOLDER_H
#define WEIR_STORE_FOLDER_H

#include <limits.h>

#include "base/fault.h"
#include "base/secret.h"

struct folder_path {
    char text[PATH_MAX + NAME_MAX];
};

struct folder_path folder_path(const char *folder, const char *name);

/* Whether a store may have a file of this name. No such name leads out of its folder. */
bool folder_may_hold(const char *name);

struct folder_visitor {
    bool (*visit)(void *context, const char *name, struct fault *fault);
    void *context;
};

/* Visits the store's files in one of its subfolders, in the order of their names, until a visit fails. */
bool folder_walk_under(const char *folder, const char *subfolder, struct folder_visitor visitor,
                       struct fault *fault);

/* The same for all of its files. The ledger comes last. */
bool folder_walk(const char *folder, struct folder_visitor visitor, struct fault *fault);

/* Warns of each thing in a data directory that is no part of the store, and so of no backup. */
void folder_warn_of_strangers(const char *folder);

/* Takes a folder that is absent or empty, and makes it private. Only one caller can, so every file of a
 * store that is there afterwards is the caller's. Weir won't start on it until it has a ledger. */
bool folder_claim(const char *folder, struct fault *fault);

/* Removes the store's files from a folder that was claimed, and leaves the folder. */
void folder_abandon(const char *folder);

/* Makes the names in a claimed folder, and its own, outlast a power cut. */
bool folder_sync(const char *folder, struct fault *fault);

/* Makes a private file that was not there, and syncs it. */
bool folder_write(const char *path, struct str contents, struct fault *fault);

/* Copies to such a file, and syncs it. `to` and `digest` may be NULL. If `from` is not there, nothing is
 * made, and the fault is FAULT_NOT_FOUND. */
bool folder_copy(const char *from, const char *to, struct digest *digest, struct fault *fault);

#endif
