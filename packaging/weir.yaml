# Weir reloads this file when it changes, and `weir check /etc/weir/weir.yaml` tries it first.
# `weir check --reference` lists every setting.
#
# Anyone on this machine can read it, so keep secrets in /etc/weir/environment, with mode 0600, as lines such
# as OPENAI_API_KEY=sk-... A change to that file needs `systemctl restart weir`.
#
# No key works until you make one:
#
#   sudo -u weir weir keys create-project demo --budget 10/day --data-dir /var/lib/weir
#   sudo -u weir weir keys create demo/first --data-dir /var/lib/weir

listen: 127.0.0.1:4000
data_dir: /var/lib/weir

# For the admin API over HTTP. Commands that run as the user weir need no key.
# admin_key: ${WEIR_ADMIN_KEY}

# Each provider whose key is in the environment brings its models.
providers_from_environment: true

# For all projects together.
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
