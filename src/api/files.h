#ifndef WEIR_API_FILES_H
#define WEIR_API_FILES_H

#include "api/route.h"
#include "batch/batch.h"

/* Each is followed by a batch's number. */
#define OUTPUT_PREFIX STR("file-output-")
#define ERRORS_PREFIX STR("file-errors-")

/* One that the asker's project has uploaded. */
bool inquiry_find_file(struct inquiry *inquiry, struct str id, struct file *file, struct fault *fault);

#endif
