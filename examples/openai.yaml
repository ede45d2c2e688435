# OpenAI behind a budget of $5 a day:
#
#   export OPENAI_API_KEY=sk-...  WEIR_KEY=a-long-secret-of-your-own
#   build/weir serve --config examples/openai.yaml

upstreams:
  openai:
    provider: openai
    api_key: ${OPENAI_API_KEY}

models:
  gpt-4.1-mini:
    targets: [{upstream: openai, model: gpt-4.1-mini}]  # its price is in the built-in catalog

projects:
  demo:
    keys: ["${WEIR_KEY}"]
    budgets:
      - {usd: 5, per: day}
