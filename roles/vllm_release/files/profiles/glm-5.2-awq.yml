---
# GLM-5.2 in INT4 on eight A100s of 80 GB, with the flags that people have run by hand.
model:
  attention_heads: 64
  max_context: 1048576
weights:
  repo: cyankiwi/GLM-5.2-AWQ-INT4
preflight:
  gpu_memory_gib: 79
  min_compute_capability: "8.0"
  weights_gb: 474
serve:
  options:
    tensor_parallel_size: 8
    async_scheduling: false
    gpu_memory_utilization: 0.90
    max_model_len: 32768
    kv_cache_dtype: auto
    reasoning_parser: glm47
    tool_call_parser: glm47
    enable_auto_tool_choice: true
verify:
  checks:
    arithmetic:
      kind: questions
      questions:
        What is 17 times 24?: 408
    tool_call:
      kind: tool_call
    # Below 2,048 tokens attention reads everything, so this is the only check that meets the indexer.
    long_context:
      kind: retrieval
      tokens: 8000
    burst:
      kind: questions
      questions:
        What is 12 times 13?: 156
        What is 14 times 16?: 224
        What is 19 times 21?: 399
        What is 23 times 11?: 253
        What is 25 times 32?: 800
        What is 31 times 12?: 372
        What is 45 times 13?: 585
        What is 52 times 14?: 728
