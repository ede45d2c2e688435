# Retries and breakers have their defaults. Each target has its own price, so a charge to the wrong one shows.
listen: 127.0.0.1:@port
data_dir: "@data_dir"
threads: 2
admin_key: "@admin_key"
timeouts: {first_token: 2s, per_try: 3s}

upstreams: @upstreams

models:
  bench:
    targets: @targets

projects:
  bench:
    keys: ["@client_key"]
    budgets:
      - {usd: 1000000, per: total}
