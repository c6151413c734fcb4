"""Whether the model fits, and the KV cache that is left.

For a given cache size this is vLLM's own arithmetic. Otherwise vLLM measures its working memory at start, and we can
only allow for it. So a context is refused if it could not fit even with none, and warned of if the allowance is short.
"""

from __future__ import annotations

import re
from itertools import accumulate
from typing import NamedTuple

from ..errors import FleetError
from ..plan.acceptance import context_needed
from ..plan.offload import offload_gib
from ..plan.options import uses_mtp
from ..plan.sparse import SHARDS_THE_CACHE, MajorMinor, major_minor
from ..plan.stages import chosen_partition
from ..schema.plan import ConfigJson, VllmOptions
from ..schema.preflight import Figures
from .footprint import model_weights, on_each_rank
from .gpus import DEFAULT_UTILIZATION
from .host import Host
from .kv_cache import VALUE_BYTES, kv_bytes_by_layer, size
from .model import model_config
from .results import Result, UnknownError

GIB = 2**30
PRESET_RANKS = 8  # over which the preset long_context shards
WITH_THE_PRESET = "no max_model_len, with vllm_serve_preset: long_context"  # its own check may need a longer context
# These change what a GPU holds in ways that are not modelled here.
UNMODELLED_OPTIONS = (
    *("cpu_offload_gb", "offload_group_size", "quantization", "hf_overrides", "hf_config_path"),
    *("num_gpu_blocks_override", "data_parallel_size", "prefill_context_parallel_size"),
)
UNEVEN_LAYERS = re.compile(r"sliding_window$|attention_chunk_size|mamba|linear_|hybrid|compress_ratios|kv_shared")


class Stage(NamedTuple):
    """What one GPU of a pipeline stage holds."""

    weights: float
    token: int


class Cache(NamedTuple):
    """In tokens, of all ranks together."""

    expected: int
    at_most: int  # were no working memory needed
    block: int
    reserved: int
    offloaded: int

    @property
    def largest(self) -> int:
        return max(self.expected - self.reserved, 0)


def capacity(host: Host) -> Result | None:
    options, config = host.plan["serve"]["options"], model_config(host)
    on_gpus, given = bool(host.plan["serve"]["gpus"]), options.get("kv_cache_memory_bytes")
    if not config or not (on_gpus or given):
        return None
    stages = _stages(host, config, options)
    memory = _gpu_bytes(host) if on_gpus else None
    if not (memory or given):
        return None
    result = _check_fit(host, config, stages, memory)
    if result.status != "pass" and host.has_served:
        return Result("pass", "This host has served the model with these options.")
    if result.status == "fail" and host.on_login_node and not given:
        assumed = "This takes the job's GPUs to be no larger than gpu_preflight_gpu_memory_gib."
        return result._replace(status="warn", message=f"{result.message} {assumed}")
    return result


def block_size(options: VllmOptions, config: ConfigJson, on_gpus: bool) -> int:
    typed = str(options.get("block_size"))
    if typed.isdecimal() and int(typed):
        return int(typed)
    return 128 if not on_gpus else 64 if "index_topk" in config else 16


def _check_fit(host: Host, config: ConfigJson, stages: list[Stage], memory: float | None) -> Result:
    options, vllm = host.plan["serve"]["options"], major_minor(host.plan["build"]["vllm"])
    given, weights = options.get("kv_cache_memory_bytes"), max(stage.weights for stage in stages)
    if memory and weights >= (budget := _budget(options, memory, vllm)):
        limit = "kv_cache_memory_bytes" if given else f"gpu_memory_utilization {budget / memory:g}"
        return Result(
            "fail",
            f"The weights take {weights / GIB:.1f} GiB on a GPU, and {limit} leaves them {max(budget, 0) / GIB:.1f} of "
            f"its {memory / GIB:.1f} GiB. Change that, use more GPUs, or join more hosts with vllm_serve_replica.",
        )
    cache = _cache(host, config, options, stages, memory, vllm)
    context, check = _context(host, config, cache)
    requests = cache.expected // cache.block / -(-context // cache.block)
    figures: Figures = {"kv_tokens": cache.expected, "full_requests": round(requests, 2)}
    holds = f"The KV cache holds {'' if given else 'about '}{cache.expected:,} tokens"
    if context > cache.largest:
        shorter = f"The largest context that fits is {cache.largest}: set max_model_len to that, or"
        needs = "one request of full length"
        if check:
            needs, shorter = f"the check {check}", f"Add {check} to vllm_verify_waive, or"
        more = "raise kv_cache_memory_bytes" if given else "raise gpu_memory_utilization or use more GPUs"
        return Result(
            "fail" if context > cache.at_most - cache.reserved else "warn",
            f"{holds}, and {needs} needs {context:,}. {shorter if cache.largest else 'To go on,'} "
            f"{more}.{_what_would_fit(host, config, memory, context)}",
            figures,
        )
    holds += f": {requests:.1f} requests of {context:,}."
    if not offload_gib(host.plan):
        return Result("pass", holds, figures)
    figures["offloaded_tokens"] = cache.offloaded
    holds += f" RAM holds {cache.offloaded:,}"
    if cache.offloaded > cache.expected:
        return Result("pass", f"{holds}.", figures)
    return Result(
        "warn",
        f"{holds}, which gains little: it keeps a copy of what the GPUs hold too, and so should hold more than they "
        "do. Raise vllm_serve_kv_offload_gib, or set it to 0.",
        figures,
    )


def _context(host: Host, config: ConfigJson, cache: Cache) -> tuple[int, str | None]:
    """`auto` takes what fits, which may be too little for a check. That is then named, with the context it needs."""
    asked = host.plan["serve"]["options"].get("max_model_len")
    if isinstance(asked, int):
        return asked, None
    longest = size(config, "max_position_embeddings", cache.block)
    if asked is None:
        return longest, None
    verify = host.plan["verify"]
    prompts = [
        (context_needed(check), name)
        for name, check in verify["checks"].items()
        if check["kind"] == "retrieval" and name not in verify["waive"]
    ]
    if prompts and max(prompts)[0] > cache.largest:
        return max(prompts)
    return max(min(longest, cache.largest), cache.block), None


def _budget(options: VllmOptions, memory: float, vllm: MajorMinor) -> float:
    """What vLLM takes of a GPU, less a cache whose size is given."""
    if given := options.get("kv_cache_memory_bytes"):
        return float(memory - given)
    # 0.36.0 sizes the cache by what is free after its warm-up, and so takes it all.
    takes_all = vllm >= (0, 36) and options.get("enable_extensible_kv_cache") is not False
    return float(memory * options.get("gpu_memory_utilization", 1 if takes_all else DEFAULT_UTILIZATION))


def _working_bytes(vllm: MajorMinor) -> int:
    """The allowance for activations, CUDA graphs and buffers on each GPU. docs/figures.md has the measurements."""
    return (5 if vllm >= (0, 36) else 4) * GIB


def _cache(
    host: Host, config: ConfigJson, options: VllmOptions, stages: list[Stage], memory: float | None, vllm: MajorMinor
) -> Cache:
    given, shards = options.get("kv_cache_memory_bytes"), options.get("decode_context_parallel_size", 1)
    budget = _budget(options, memory or 0, vllm)
    # The same block on each of the ranks that share a context is one block to the scheduler.
    block = block_size(options, config, bool(host.plan["serve"]["gpus"])) * shards

    def in_blocks(tokens_a_rank: float) -> int:
        return int(max(tokens_a_rank, 0) // 1 * shards // block * block)

    def tokens(working: float) -> int:
        return in_blocks(min((given or budget - stage.weights - working) // stage.token for stage in stages))

    # Each rank's cache is offloaded, but 0.36.0 keeps one copy where all ranks of a host hold the same.
    alike = vllm >= (0, 36) and config.get("kv_lora_rank") and shards == len(stages) == 1
    once = alike and options.get("distributed_executor_backend", "mp") == "mp"
    copies = 1 if once else options.get("tensor_parallel_size", 1) * len(stages)
    in_ram = offload_gib(host.plan) * host.replica_hosts * GIB / copies / max(stage.token for stage in stages)
    reserved = block if vllm >= (0, 36) else 0  # one block is never handed out, and 0.24.0 forgets that
    return Cache(tokens(_working_bytes(vllm)), tokens(0), block, reserved, in_blocks(in_ram))


def _what_would_fit(host: Host, config: ConfigJson, memory: float | None, context: int) -> str:
    """The changes that are worked out to hold the context. Both together are named only if neither alone does."""
    options, vllm = host.plan["serve"]["options"], major_minor(host.plan["build"]["vllm"])
    ranks = options.get("tensor_parallel_size", 1)
    ways: dict[str, VllmOptions] = {}
    # The drafts of the preset fast go with that preset, and a pipeline does without them.
    no_drafts: VllmOptions = {"speculative_config": {}} if host.plan["serve"].get("optional_mtp") else {}
    if (
        "index_topk" in config
        and options.get("decode_context_parallel_size", 1) < ranks
        and host.plan["runtime"]["recipe"] == "bundled"
    ):
        has_preset = "long_context" in host.plan["release"].get("presets", ()) and ranks == PRESET_RANKS
        by_preset = has_preset and "decode_context_parallel_size" not in options
        how = WITH_THE_PRESET if by_preset else f"decode_context_parallel_size: {ranks}"
        version = " and vllm_runtime_version: 0.36.0" if vllm < SHARDS_THE_CACHE else ""
        sharded = {"decode_context_parallel_size": ranks}
        ways[f"a sharded cache ({how}{version})"] = {**sharded, **no_drafts} if by_preset else sharded
    alone = options.get("pipeline_parallel_size", 1) == 1 and not host.on_login_node
    if memory and alone and not uses_mtp({**options, **no_drafts}):
        ways["a replica of two hosts (vllm_serve_replica)"] = {"pipeline_parallel_size": 2, **no_drafts}

    def fits(change: VllmOptions) -> bool:
        changed = {**options, **change}
        version = max(vllm, SHARDS_THE_CACHE) if "decode_context_parallel_size" in change else vllm
        try:
            return context <= _cache(host, config, changed, _stages(host, config, changed), memory, version).largest
        except FleetError:  # the model may be too small to cut
            return False

    if enough := [words for words, change in ways.items() if fits(change)]:
        return f" It would fit with {', or with '.join(enough)}."
    both = {name: value for change in ways.values() for name, value in change.items()}
    return f" It would fit with {' together with '.join(ways)}." if len(ways) > 1 and fits(both) else ""


def _stages(host: Host, config: ConfigJson, options: VllmOptions) -> list[Stage]:
    serve = host.plan["serve"]
    ranks, count = options.get("tensor_parallel_size", 1), options.get("pipeline_parallel_size", 1)
    with_mtp = uses_mtp(options)
    value_bytes = 4 if options.get("dtype") in ("float", "float32") else VALUE_BYTES
    if reason := _unmodelled(options, config):
        raise UnknownError(f"The capacity is not worked out with {reason}. vLLM will tell it at start.")
    try:
        cache = kv_bytes_by_layer(config, host.plan["build"]["vllm"], ranks, value_bytes, drafts=int(with_mtp))
        weights = on_each_rank(model_weights(host, config, with_mtp), config, ranks, with_mtp)
    except (FleetError, TypeError) as error:  # a config may hold anything
        raise UnknownError(f"The capacity is not worked out. {error}") from error
    cuts = list(accumulate(chosen_partition(config, count, serve["environment"])))[:-1] if count > 1 else []
    return [
        Stage(
            sum(weights.layers[begin:end]) + weights.ends / 2 * ((begin is None) + (end is None)), sum(cache[begin:end])
        )
        for begin, end in zip([None, *cuts], [*cuts, None])
    ]


def _unmodelled(options: VllmOptions, config: ConfigJson) -> str | None:
    for name in UNMODELLED_OPTIONS:
        if options.get(name) and not (name.endswith("parallel_size") and str(options[name]) == "1"):
            return f"the option {name}"
    keys = [key for key, value in config.items() if value and UNEVEN_LAYERS.search(key)]
    if config.get("use_sliding_window") is False:
        keys = [key for key in keys if key != "sliding_window"]
    return f"{keys[0]} in the model's config" if keys else None


def _gpu_bytes(host: Host) -> float | None:
    """What CUDA calls the total, of the smallest GPU. Any host of a replica may be given any stage."""
    if host.on_login_node:
        return float(host.plan["preflight"]["gpu_memory_gib"] or 0) * GIB or None
    sizes = {gpu["index"]: mib for gpu in host.gpus if (mib := gpu["memory_mib"])}
    if unreported := host.unreported(sizes, "the memory"):
        raise UnknownError(unreported.message)
    return min(mib - host.conditions[index].reserved_mib for index, mib in sizes.items()) * 2**20
