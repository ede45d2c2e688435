listen: 0.0.0.0:4000
data_dir: /var/lib/weir
admin_key: ${WEIR_ADMIN_KEY}

redis:
  url: redis://valkey:6379/0
  password: ${VALKEY_PASSWORD}

server:
  drain_timeout: 2m  # stop_grace_period in compose.yaml must be longer

# Each provider whose key is in the environment, as OPENAI_API_KEY is, brings its models.
providers_from_environment: true

# For all projects together. Make projects and keys with `weir keys`.
budgets:
  - {usd: 100, per: day}

upstreams:
  simulator: {provider: simulated}

models:
  simulated:
    targets:
      - upstream: simulator
        model: simulated
        price: {input: 1, output: 4}  # made up, so that there is spending to see
        max_output_tokens: 4096
