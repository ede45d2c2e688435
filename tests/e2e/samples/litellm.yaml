model_list:
  - model_name: smart
    litellm_params:
      model: openai/gpt-4.1
      api_key: os.environ/OPENAI_API_KEY
      rpm: 600
      timeout: 90.5
    model_info:
      id: first
  - model_name: smart
    litellm_params:
      model: azure/café-prod
      litellm_credential_name: europe
      rpm: 200
    model_info:
      base_model: azure/gpt-4o-mini
  - model_name: claude
    litellm_params:
      model: claude-haiku-4-5
      temperature: 0.2
  - model_name: local
    litellm_params:
      model: ollama_chat/llama3:8b
      api_base: http://127.0.0.1:11434/
  - model_name: vectors
    litellm_params:
      model: openai/org/embedder
      api_base: os.environ/EMBEDDER_URL
      api_key: none
    model_info:
      mode: embedding
      input_cost_per_token: 2.0000000000000004e-08
      max_input_tokens: 8_192
  - model_name: titan
    litellm_params:
      model: bedrock/amazon.titan-text-express-v1
      aws_secret_access_key: not-to-be-shown

credential_list:
  - credential_name: europe
    credential_values:
      api_base: https://europe.openai.azure.com/
      api_key: os.environ/AZURE_API_KEY
      api_version: "2024-10-21"

router_settings:
  routing_strategy: least-busy
  num_retries: 2
  allowed_fails: 3
  cooldown_time: 30
  fallbacks: [{smart: [claude, titan]}]
  model_group_alias: {gpt-4: smart}
  redis_password: not-to-be-shown

litellm_settings:
  request_timeout: 600
  default_fallbacks: [local]
  success_callback: [langfuse]
  cache: True
  cache_params: {type: redis, ttl: 600}
  max_budget: 250.5
  budget_duration: 30d

general_settings:
  master_key: os.environ/LITELLM_MASTER_KEY
  global_max_parallel_requests: 100
  database_url: postgresql://weir:not-to-be-shown@127.0.0.1/litellm
