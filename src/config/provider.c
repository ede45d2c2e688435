#include "config/provider.h"

const struct provider providers[] = {
    {"openai", "https://api.openai.com/v1", "OPENAI_API_KEY", .cap_field = CAP_MAX_COMPLETION_TOKENS,
     .has_closed_models = true},
    {"anthropic", "https://api.anthropic.com/v1", "ANTHROPIC_API_KEY", .has_closed_models = true},
    {"gemini", "https://generativelanguage.googleapis.com/v1beta", "GEMINI_API_KEY", "/openai",
     .has_closed_models = true},
    {"deepseek", "https://api.deepseek.com", "DEEPSEEK_API_KEY", .cap_field = CAP_MAX_TOKENS},
    {"mistral", "https://api.mistral.ai/v1", "MISTRAL_API_KEY", .sends_usage_unasked = true},
    {"xai", "https://api.x.ai/v1", "XAI_API_KEY", .cap_field = CAP_MAX_COMPLETION_TOKENS,
     .has_closed_models = true},
    {"groq", "https://api.groq.com/openai/v1", "GROQ_API_KEY", .cap_field = CAP_MAX_COMPLETION_TOKENS,
     .sends_usage_unasked = true},
    {"openrouter", "https://openrouter.ai/api/v1", "OPENROUTER_API_KEY", .cap_field = CAP_MAX_TOKENS},
    {"openai-compatible", .cap_field = CAP_MAX_TOKENS},
    {"simulated", "http://127.0.0.1/v1", .is_simulated = true},
    {0},
};
