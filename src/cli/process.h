#ifndef WEIR_CLI_PROCESS_H
#define WEIR_CLI_PROCESS_H

#include <stdint.h>

/* Readies the process to be a server, and returns how many files it may have open. */
int64_t process_prepare(void);

#endif
