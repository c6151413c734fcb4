"""How much KV cache a model takes, from its config.json."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from ..errors import FleetError

VALUE_BYTES = 2  # bf16 or fp16
INDEXER_SCALE_BYTES = 4  # an indexer's key is one byte a value, and one fp32 scale for each group
INDEXER_GROUP = 128
MAX_LAYERS = 10_000


def kv_bytes_per_token(config: Mapping[str, Any], vllm_version: str = "0.24.0") -> int:
    """Latent attention takes this much on every tensor-parallel rank; other attention shares it between them."""
    if not isinstance(config, Mapping):
        raise FleetError(f"Expected a model's config.json as a mapping, not {type(config).__name__}. Use from_json.")
    if isinstance(config.get("text_config"), Mapping):
        config = config["text_config"]
    release = _release(vllm_version)
    layers = _size(config, "num_hidden_layers")
    if layers > MAX_LAYERS:
        raise FleetError(f"The model's config has {layers} layers, and the limit is {MAX_LAYERS}. Check the file.")
    if not config.get("kv_lora_rank"):
        heads = _size(config, "num_attention_heads")
        width = _size(config, "head_dim") if config.get("head_dim") else _size(config, "hidden_size") // heads
        return layers * 2 * _size(config, "num_key_value_heads", heads) * width * VALUE_BYTES
    latent = layers * (_size(config, "kv_lora_rank") + _size(config, "qk_rope_head_dim")) * VALUE_BYTES
    if "index_topk" not in config:
        return latent
    width = _size(config, "index_head_dim")
    # Before 0.24.0, layers that reuse another's selection are given an indexer cache all the same.
    indexers = sum(release < (0, 24) or _owns_indexer(config, layer) for layer in range(layers))
    return latent + indexers * (width + width // INDEXER_GROUP * INDEXER_SCALE_BYTES)


def _owns_indexer(config: Mapping[str, Any], layer: int) -> bool:
    """By the keys that vLLM reads, which do not include `indexer_types`."""
    pattern = config.get("index_topk_pattern")
    if isinstance(pattern, (str, list)):
        return layer >= len(pattern) or pattern[layer] != "S"
    offset = _size(config, "index_skip_topk_offset", 2, least=0)
    return layer < offset or (layer - offset + 1) % _size(config, "index_topk_freq", 1) == 0


def _size(config: Mapping[str, Any], key: str, default: int | None = None, least: int = 1) -> int:
    value = default if config.get(key) is None else config[key]
    if not re.fullmatch(r"[0-9]{1,9}", str(value)) or int(str(value)) < least:
        found = "is missing" if value is None else f"is {value!r}"
        raise FleetError(f"{key} {found} in the model's config, and must be a whole number from {least} up.")
    return int(str(value))


def _release(version: str) -> tuple[int, int]:
    match = re.match(r"v?(\d+)\.(\d+)", str(version))
    if not match:
        raise FleetError(f"{version!r} is not a version of vLLM. Write it like 0.24.0.")
    return int(match[1]), int(match[2])
