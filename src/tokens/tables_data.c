#include "base/embed.h"

EMBED(cl100k_base_vocabulary, WEIR_TABLES "/cl100k_base");
EMBED(o200k_base_vocabulary, WEIR_TABLES "/o200k_base");
EMBED(rune_classes, WEIR_TABLES "/classes");
