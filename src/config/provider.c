#include "config/provider.h"

enum {
    CHAT = 1 << DIALECT_CHAT,
    RESPONSES = 1 << DIALECT_RESPONSES,
    MESSAGES = 1 << DIALECT_MESSAGES,
    GEMINI = 1 << DIALECT_GEMINI,
    EMBEDDINGS = 1 << DIALECT_EMBEDDINGS,

    AS_OPENAI = QUIRK_OPENAI_OPTIONS | QUIRK_NO_REASONING_BACK | QUIRK_CHECKS_CALL_IDS,
};

const char *const cap_field_names[] = {"max_tokens", "max_completion_tokens", NULL};

const struct provider providers[] = {
    {"openai", "https://api.openai.com/v1", "OPENAI_API_KEY", CHAT | RESPONSES | EMBEDDINGS, AS_OPENAI,
     CAP_MAX_COMPLETION_TOKENS, .counts_tokens = true, .has_closed_models = true},
    {"azure", NULL, NULL, CHAT | RESPONSES | EMBEDDINGS, AS_OPENAI, CAP_MAX_COMPLETION_TOKENS,
     .key_header = "api-key"},
    {"anthropic", "https://api.anthropic.com/v1", "ANTHROPIC_API_KEY", MESSAGES, QUIRK_CHECKS_CALL_IDS,
     .key_header = "x-api-key", .counts_tokens = true, .has_closed_models = true},
    {"gemini", "https://generativelanguage.googleapis.com/v1beta", "GEMINI_API_KEY", GEMINI | EMBEDDINGS,
     .openai_prefix = "/openai", .counts_tokens = true, .has_closed_models = true},
    {"deepseek", "https://api.deepseek.com", "DEEPSEEK_API_KEY", .dialects = CHAT},
    {"mistral", "https://api.mistral.ai/v1", "MISTRAL_API_KEY", CHAT | EMBEDDINGS,
     QUIRK_NO_REASONING_BACK | QUIRK_NO_USER_OR_SEED | QUIRK_NINE_LETTER_CALL_IDS,
     .sends_usage_unasked = true},
    {"xai", "https://api.x.ai/v1", "XAI_API_KEY", CHAT | RESPONSES, 0, CAP_MAX_COMPLETION_TOKENS,
     .has_closed_models = true},
    {"groq", "https://api.groq.com/openai/v1", "GROQ_API_KEY", CHAT, QUIRK_NO_REASONING_BACK,
     CAP_MAX_COMPLETION_TOKENS, .sends_usage_unasked = true},
    {"openrouter", "https://openrouter.ai/api/v1", "OPENROUTER_API_KEY", CHAT | EMBEDDINGS,
     .quirks = QUIRK_CACHE_MARKERS},
    {"ollama", "http://127.0.0.1:11434/v1", .dialects = CHAT | EMBEDDINGS},
    {"vllm", "http://127.0.0.1:8000/v1", .dialects = CHAT | EMBEDDINGS},
    {"llama.cpp", "http://127.0.0.1:8080/v1", .dialects = CHAT | EMBEDDINGS},
    {"openai-compatible", .dialects = CHAT | EMBEDDINGS},
    {"simulated", "http://127.0.0.1/v1", .dialects = CHAT, .is_simulated = true},
    {0},
};
