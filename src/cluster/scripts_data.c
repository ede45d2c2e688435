#include "base/embed.h"

EMBED(apply_script, WEIR_SOURCE "/cluster/apply.lua");
EMBED(join_script, WEIR_SOURCE "/cluster/join.lua");
EMBED(sync_script, WEIR_SOURCE "/cluster/sync.lua");
EMBED(reap_script, WEIR_SOURCE "/cluster/reap.lua");
EMBED(enter_script, WEIR_SOURCE "/cluster/enter.lua");
EMBED(peek_script, WEIR_SOURCE "/cluster/peek.lua");
EMBED(number_script, WEIR_SOURCE "/cluster/number.lua");
EMBED(shelve_script, WEIR_SOURCE "/cluster/shelve.lua");
