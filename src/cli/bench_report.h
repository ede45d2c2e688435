/* What `weir bench` prints. */
#ifndef WEIR_CLI_BENCH_REPORT_H
#define WEIR_CLI_BENCH_REPORT_H

#include "cli/table.h"
#include "load/trial.h"

/* Adds a model's object to a JSON array that is being written. */
void bench_report_add(struct buf *models, struct str model, const struct trial *trial);

/* Says on standard error why calls failed, and which figures are missing or estimated. */
void bench_report_warn(struct str model, const struct trial *trial);

/* `report` is {"models": [...]}, and is released. */
bool bench_report_print(struct buf *report, enum format format, struct fault *fault);

#endif
