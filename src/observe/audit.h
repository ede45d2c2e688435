/* The audit logs, which have a line of JSON for each record. A file is opened anew for each write, so it can
 * be rotated by renaming. */
#ifndef WEIR_OBSERVE_AUDIT_H
#define WEIR_OBSERVE_AUDIT_H

#include "dialect/dialect.h"
#include "observe/observer.h"

/* Makes the file for calls, if there is to be one. */
bool audit_check(const struct config_audit *settings, struct fault *fault);

struct admin_change {
    struct str actor, action;
    struct str body; /* may be empty */
};

/* It blocks until the record is on disk. If it can't be, the record goes to the log as an error. */
void audit_change(const char *data_dir, const struct admin_change *change);

struct audited_call {
    const struct dialect *dialect;
    bool is_stream;
    struct str facts;          /* an object that is not yet closed */
    struct str request, reply; /* as the client sent and got them; empty if too large */
};

/* It is masked and written later, on another thread. */
void audit_call(struct observer *observer, const struct audited_call *call);

/* For that thread. */
bool audit_write_calls(const char *path, struct str records);

/* Appends a JSON string of `text`, without its secrets and personal data. */
void audit_write_text(struct buf *out, struct str text);

#endif
