#include "base/embed.h"

EMBED(built_in_catalog, WEIR_DATA "/catalog.json");
