#include "config/provider.h"

const struct provider providers[] = {
    {"openai", "https://api.openai.com/v1", "OPENAI_API_KEY", .cap_field = CAP_MAX_COMPLETION_TOKENS},
    {"openai-compatible", .cap_field = CAP_MAX_TOKENS},
    {"simulated", "http://127.0.0.1/v1", .is_simulated = true},
    {0},
};
