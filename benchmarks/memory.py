"""Measure the working memory that vLLM sets aside on one GPU before it sizes the KV cache.

The model is a rank slice with all 78 layers. It has 8 experts in place of 256, so that several engines fit one card.
"""

from __future__ import annotations

import json
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import torch
from gpu_report import write_slice
from support.processes import environment

GIB = 2**30
ENGINE_GIB = 19
RANKS = 8


class Setting(NamedTuple):
    context: int  # -1 is vLLM's `auto`, which prepares for the longest
    drafts: int = 0
    batched_tokens: int = 2048  # this and 256 sequences are the defaults of `vllm serve` on an A100


SETTINGS = [
    Setting(32768),
    Setting(-1),
    Setting(16384, drafts=3),  # a shorter context leaves room for their working memory
    Setting(16384, batched_tokens=8192),
]


def shard_vocabulary(model: torch.nn.Module) -> None:
    """A rank uses an eighth of the embeddings and of the head, and samples from the logits of all ranks."""
    from vllm.model_executor.layers.logits_processor import LogitsProcessor

    for weight in (model.model.embed_tokens.weight, model.lm_head.weight):
        weight.data = weight.data[: len(weight) // RANKS]  # a view, so all of it still counts as weights
    LogitsProcessor._gather_logits = lambda _self, logits: logits.repeat(1, RANKS)


def measure(model: str, setting: Setting) -> dict[str, int]:
    """An engine's process: what vLLM gives to neither the weights nor the KV cache, of the memory that it may use."""
    from support.alone import free_and_total
    from vllm import LLM
    from vllm.v1.worker.gpu_worker import Worker

    load_model, workers, sizes = Worker.load_model, [], {}

    def load_and_weigh(worker: Worker, **options: bool) -> None:
        load_model(worker, **options)
        workers.append(worker)
        models = filter(None, [worker.get_model(), worker.get_draft_model()])
        weights = {each.data_ptr(): each.nbytes for model in models for each in model.parameters()}
        sizes["weights"] = sum(weights.values())
        shard_vocabulary(worker.get_model())

    Worker.load_model = load_and_weigh
    _engine = LLM(
        model,
        load_format="dummy",
        skip_tokenizer_init=True,
        gpu_memory_utilization=ENGINE_GIB * GIB / free_and_total()[1],
        max_model_len=setting.context,
        max_num_batched_tokens=setting.batched_tokens,
        max_num_seqs=256,
        speculative_config={"method": "mtp", "num_speculative_tokens": setting.drafts} if setting.drafts else None,
    )
    sizes["KV cache"] = workers[0].model_runner.extensible_kv_cache.physical_bytes
    return sizes | {"working memory": ENGINE_GIB * GIB - sum(sizes.values())}


def run(model: Path, setting: Setting) -> dict[str, int]:
    scratch = model / "-".join(map(str, setting))
    variables = environment(scratch, pose=True) | {"VLLM_ENABLE_V1_MULTIPROCESSING": "0"}
    log, result = scratch / "log", scratch / "result.json"
    with log.open("w") as output:
        command = [sys.executable, __file__, str(model), json.dumps(setting), str(result)]
        subprocess.run(command, env=variables, stdout=output, stderr=output, check=False)
    if not result.exists():
        sys.exit(f"The engine for {setting} died. Its log ends:\n{log.read_text()[-6000:]}")
    return dict(json.loads(result.read_text()))


def main() -> None:
    if not torch.cuda.is_available():
        sys.exit("Found no GPU. This benchmark needs one of compute capability 8.0 or newer.")
    print(f"{torch.cuda.get_device_name()}, in GiB")
    at_once = max(1, (torch.cuda.mem_get_info()[0] // GIB - 1) // ENGINE_GIB)
    with tempfile.TemporaryDirectory() as directory, ThreadPoolExecutor(at_once) as pool:
        model = Path(directory)
        write_slice(model, 78, vocab_size=154880, n_routed_experts=8, max_position_embeddings=1048576)
        for setting, figures in zip(SETTINGS, pool.map(lambda setting: run(model, setting), SETTINGS)):
            print(f"{setting}: " + ", ".join(f"{name} {size / GIB:.2f}" for name, size in figures.items()), flush=True)


if __name__ == "__main__":
    if sys.argv[1:]:
        model, setting, result = sys.argv[1:]
        Path(result).write_text(json.dumps(measure(model, Setting(*json.loads(setting)))))
    else:
        main()
