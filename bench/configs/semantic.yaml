# The semantic cache has its defaults, but for a timeout that a busy machine can't reach.
listen: 127.0.0.1:@port
data_dir: "@data_dir"
threads: 1

upstreams:
  mock: {provider: openai-compatible, base_url: "http://127.0.0.1:@upstream_port/v1"}

models:
  bench:
    targets: [{upstream: mock, model: chat, price: {input: 2, output: 10}}]
    cache: {semantic: {embedder: embed, timeout: 30s}}
  plain:
    targets: [{upstream: mock, model: chat, price: {input: 2, output: 10}}]
  embed:
    targets: [{upstream: mock, model: embedder, price: {input: 0.02, output: 0}, context_window: 256}]

projects:
  bench:
    keys: ["@client_key"]
