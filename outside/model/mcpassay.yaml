# One model under llama.cpp, through each API that it serves. The server asks for no key.
vars:
  url: "http://127.0.0.1:${MODEL_PORT}"
models:
  smollm2-completions:
    { provider: openai-compatible, base_url: "${url}", model: SmolLM2-360M-Instruct, max_output_tokens: 100 }
  smollm2-messages:
    { provider: anthropic, base_url: "${url}", model: SmolLM2-360M-Instruct, max_output_tokens: 100, api_key: unchecked }
  smollm2-responses:
    { provider: openai, base_url: "${url}", model: SmolLM2-360M-Instruct, max_output_tokens: 100, api_key: unchecked }
