# Keys, budgets and limits are all on, and too generous to refuse anything.
listen: 127.0.0.1:@port
data_dir: "@folder/data"
threads: 1
@store

upstreams:
  mock:
    provider: openai-compatible
    base_url: http://127.0.0.1:@upstream_port/v1
    api_key: @upstream_key

models:
  bench:
    targets:
      - upstream: mock
        model: gpt-4.1
        price: {input: 2, output: 10, cache_read: 0.2}
        context_window: 1000000
        max_output_tokens: 8192

projects:
  bench:
    keys: @keys
    budgets:
      - {usd: 1000000, per: day}
      - {tokens: 1000000000000, per: total}
    limits: {requests_per_minute: 100000000, tokens_per_minute: 100000000000, parallel: 10000}
