# No rate is given: Weir has only the provider's headers to go by.
listen: 127.0.0.1:@port
data_dir: "@folder/data"
threads: 2
server: {drain_timeout: 1ms} # calls are still in line when the run ends

upstreams:
  mock: {provider: @provider, base_url: "http://127.0.0.1:@upstream_port/v1", api_key: @upstream_key}

models:
  bench:
    targets:
      - {upstream: mock, model: paced, price: {input: 2, output: 10}, context_window: 1000000}

projects:
  bench:
    keys: ["@client_key"]
