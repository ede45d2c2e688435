/* Why the lines of a batch failed, in short. */
#ifndef WEIR_CLI_CAUSES_H
#define WEIR_CLI_CAUSES_H

#include <stdio.h>

#include "base/json.h"

/* `errors` is a batch's error file, padded. Prints its first few causes, each with the first line that had it
 * and how many more did. */
void causes_print(FILE *to, struct json_reader *json, struct str errors);

#endif
