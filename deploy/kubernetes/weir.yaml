listen: 0.0.0.0:4000
data_dir: /var/lib/weir
threads: 2  # or it would be one for each of the node's cores
admin_key: ${WEIR_ADMIN_KEY}

redis:
  url: redis://valkey:6379/0
  password: ${VALKEY_PASSWORD}

# terminationGracePeriodSeconds in gateway.yaml must be longer than these together.
server:
  drain_delay: 10s  # for every proxy to learn that the pod is going
  drain_timeout: 5m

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
