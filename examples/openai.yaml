# OpenAI behind a budget of $5 a day:
#
#   export OPENAI_API_KEY=sk-...  WEIR_KEY=$(openssl rand -hex 24)
#   build/weir serve --config examples/openai.yaml

upstreams:
  openai:
    provider: openai
    api_key: ${OPENAI_API_KEY}

models:
  gpt-4.1-mini:
    targets:
      - upstream: openai
        model: gpt-4.1-mini
        price: {input: 0.40, cache_read: 0.10, output: 1.60}  # US dollars per million tokens
        context_window: 1047576
        max_output_tokens: 32768

projects:
  demo:
    keys: ["${WEIR_KEY}"]
    budgets:
      - {usd: 5, per: day}
