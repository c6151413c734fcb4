"""vLLM's options as a mapping: read them as people write them, refuse what cannot work, and spell them as arguments."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Mapping
from typing import Any

from ..errors import FleetError

ALIASES = {"tp": "tensor_parallel_size", "pp": "pipeline_parallel_size", "dp": "data_parallel_size"}
BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
# vLLM has no --no- form of these.
ONLY_ON = {"aggregate_engine_logging", "disable_log_stats", "grpc", "headless"}
SECRETS = {"api_key": "vllm_serve_api_key", "hf_token": "model_weights_token"}
KV_CACHE_TYPES = ("auto", "bfloat16", "float16")
HOPPER_BACKENDS = ("FLASHMLA", "FLASHINFER_MLA", "FLASH_ATTN_MLA", "CUTLASS_MLA")


def rename(options: Mapping[Any, Any]) -> dict[str, Any]:
    """One spelling for each name, so that `--max-model-len` overrides `max_model_len`."""
    renamed: dict[str, Any] = {}
    for typed, value in options.items():
        name = str(typed).strip().lstrip("-").replace("-", "_")
        name = ALIASES.get(name, name)
        if not re.fullmatch(r"[a-z][a-z0-9_]*", name):
            raise FleetError(
                f"{typed!r} is not the name of a vLLM option. Write one name for each key, such as "
                "`max_model_len: 32768`, and nested settings as a mapping."
            )
        if name.startswith("no_") and isinstance(switch := _boolean(value), bool):
            name, value = name[3:], not switch
        if name in renamed:
            raise FleetError(f"The vLLM option {name} is given twice, once as {typed!r}. Keep one.")
        renamed[name] = value
    return renamed


def normalise(options: Mapping[Any, Any]) -> dict[str, Any]:
    """Checked options with plain values. A null removes its option."""
    if not isinstance(options, Mapping):
        raise FleetError(f"vLLM's options must be a mapping such as {{max_model_len: 32768}}, not {options!r}.")
    normal = {}
    for name, value in rename(options).items():
        if value is None:
            continue
        if name in SECRETS:
            raise FleetError(f"The vLLM option {name} would show in the process list. Set {SECRETS[name]} instead.")
        normal[name] = READERS.get(name, _anything)(name, value.strip() if isinstance(value, str) else value)
    return normal


def to_arguments(options: Mapping[Any, Any]) -> list[str]:
    arguments = []
    for name, value in normalise(options).items():
        flag = name.replace("_", "-")
        if value is True:
            arguments.append(f"--{flag}")
        elif value is False:
            arguments += [] if name in ONLY_ON else [f"--no-{flag}"]
        elif isinstance(value, list):
            arguments += [f"--{flag}", *(_item(name, item) for item in value)] if value else []
        elif _word(value).startswith("-"):
            arguments.append(f"--{flag}={_word(value)}")
        else:
            arguments += [f"--{flag}", _word(value)]
    return arguments


def _word(value: Any) -> str:
    return json.dumps(value, sort_keys=True) if isinstance(value, Mapping) else str(value)


def _item(name: str, item: Any) -> str:
    if _word(item).startswith("-"):
        raise FleetError(f"{name} holds {item!r}, which vLLM would read as another option. Drop the leading dash.")
    return _word(item)


def _boolean(value: Any) -> Any:
    return BOOLEANS.get(value.strip().lower(), value) if isinstance(value, str) else value


def _anything(name: str, value: Any) -> Any:
    return _boolean(value)


def _names(name: str, value: Any) -> Any:
    if value in ("", []):
        raise FleetError(f"{name} is empty. Give a name, or null for the repository's.")
    return [str(item) for item in value] if isinstance(value, list) else str(value)


def count(name: str, value: Any) -> int:
    """vLLM's own suffixes: 32k is 32,000 and 32K is 32,768."""
    found = re.fullmatch(r"([0-9]{1,18}(?:\.[0-9]{1,9})?) ?([kmgKMG]?)", re.sub(r"[,_](?=[0-9]{3}\b)", "", str(value)))
    if found:
        whole, _point, decimals = found[1].partition(".")
        unit = (1024 if found[2].isupper() else 1000) ** " kmg".index(found[2].lower() or " ")
        number, rest = divmod(int(whole + decimals) * unit, 10 ** len(decimals))
        if number > 0 and not rest:
            return int(number)
    raise FleetError(f"{name} is {value!r}. It must be a whole number above 0, such as 8, 32768 or 32k.")


def _context(name: str, value: Any) -> int | str:
    return "auto" if str(value).lower() in ("auto", "-1") else count(name, value)


def _share(name: str, value: Any) -> float:
    try:
        if 0 < float(str(value)) <= 1:
            return float(value)
    except ValueError:
        pass
    raise FleetError(f"{name} is {value!r}. It must be a share of the GPU's memory above 0 and up to 1, such as 0.9.")


def _kv_cache_type(name: str, value: Any) -> str:
    if str(value).lower() not in KV_CACHE_TYPES:
        raise FleetError(
            f"{name} is {value!r}. Sparse attention on Ampere has no fp8 or other quantised KV cache. Use auto."
        )
    return str(value).lower()


def _attention_backend(name: str, value: Any) -> str:
    if str(value).upper().startswith(HOPPER_BACKENDS):
        raise FleetError(f"{name} is {value!r}, which needs Hopper or newer. Remove it: the backend is chosen for you.")
    return str(value)


def _settings(name: str, value: Any) -> dict[str, Any]:
    try:
        return dict(json.loads(value) if isinstance(value, str) else value)
    except (TypeError, ValueError) as error:
        raise FleetError(f"{name} is {value!r}. It must be a mapping, or one written as JSON.") from error


READERS: dict[str, Callable[[str, Any], Any]] = {
    "attention_backend": _attention_backend,
    "data_parallel_size": count,
    "gpu_memory_utilization": _share,
    "kv_cache_dtype": _kv_cache_type,
    "kv_cache_memory_bytes": count,
    "max_model_len": _context,
    "max_num_batched_tokens": count,
    "max_num_seqs": count,
    "pipeline_parallel_size": count,
    "served_model_name": _names,
    "speculative_config": _settings,
    "tensor_parallel_size": count,
}
