"""Time a rank slice of GLM-5.2 through the backend, posing as an A100, beside vLLM's Hopper path.

A rank slice is what one of eight GPUs computes, less the all-reduce. This one has 26 of the 78 layers and dummy
weights, so that three engines fit one card. They start side by side and are timed in turn; the best round counts.
"""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from gpu_report import Figure, report, require_hopper, write_slice
from support.processes import environment
from support.small_model import prompt

LAYERS = 26
OPTIONS = {
    "load_format": "dummy",
    "skip_tokenizer_init": True,
    "max_model_len": 32768,
    "max_num_seqs": 32,
    "max_num_batched_tokens": 8192,
    "enable_prefix_caching": False,
    "gpu_memory_utilization": 0.1,
    "kv_cache_memory_bytes": 5 << 28,
    "compilation_config": {"cudagraph_capture_sizes": [1, 32]},
}
# Name: whether it poses as an A100, and whether it schedules asynchronously.
ENGINES = {"hopper": (False, False), "ours": (True, False), "ours-async": (True, True)}
BATCHES = {"1 x 512": (1, 512), "32 x 512": (32, 512), "1 x 16k": (1, 16384)}
TARGETS = {
    "decode step, 1 x 512": 1.1,
    "decode step, 32 x 512": 1.05,
    "decode step, 1 x 16k": 1.3,
    "prefill, 1 x 16k": 1.0,
    "prefill, 32 x 512": 1.0,
}
STEPS = 128
ROUNDS = 3


def time_round(llm: Any) -> dict[str, float]:
    """Milliseconds. A decode step is what each further token adds to a request for one token."""
    from vllm import SamplingParams

    def generate(prompts: list[dict[str, list[int]]], tokens: int) -> float:
        start = time.perf_counter()
        llm.generate(prompts, SamplingParams(max_tokens=tokens, temperature=0, ignore_eos=True), use_tqdm=False)
        return (time.perf_counter() - start) * 1000

    times = {}
    for name, (requests, length) in BATCHES.items():
        prompts = [{"prompt_token_ids": prompt(length, seed)} for seed in range(requests)]
        times[f"prefill, {name}"] = generate(prompts, 1)
        times[f"whole, {name}"] = generate(prompts, 1 + STEPS)
    return times


def serve(model: str, async_scheduling: str) -> None:
    """An engine's process: answer each line of input with a round's times."""
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # vLLM logs to standard output
    from vllm import LLM

    llm = LLM(model, async_scheduling=json.loads(async_scheduling), **OPTIONS)
    for _line in sys.stdin:
        print(json.dumps(time_round(llm)), file=answers)


class Engine:
    def __init__(self, stack: ExitStack, model: Path, name: str) -> None:
        pose, async_scheduling = ENGINES[name]
        scratch = model / name
        variables = environment(scratch, pose) | {
            "VLLM_CACHE_ROOT": str(scratch),
            "VLLM_ENABLE_V1_MULTIPROCESSING": "0",
        }
        self.log = scratch / "log"
        command = [sys.executable, __file__, str(model), json.dumps(async_scheduling)]
        log, pipe = stack.enter_context(self.log.open("w")), subprocess.PIPE
        process = subprocess.Popen(command, env=variables, stdin=pipe, stdout=pipe, stderr=log, text=True, bufsize=1)
        self.process: Any = stack.enter_context(process)

    def ask(self) -> Engine:
        self.process.stdin.write("\n")
        return self

    def answer(self) -> dict[str, float]:
        line = self.process.stdout.readline()
        if not line:
            sys.exit(f"An engine died. Its log ends:\n{self.log.read_text()[-6000:]}")
        return dict(json.loads(line))


def best(rounds: list[dict[str, float]]) -> dict[str, float]:
    times = {work: min(each[work] for each in rounds) for work in rounds[0]}
    return times | {f"decode step, {n}": (times[f"whole, {n}"] - times[f"prefill, {n}"]) / STEPS for n in BATCHES}


def main() -> int:
    print(f"{require_hopper()}, {LAYERS} layers; batches are requests x prompt tokens")
    with ExitStack() as stack:
        model = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        write_slice(model, LAYERS)
        engines = {name: Engine(stack, model, name) for name in ENGINES}
        for engine in [engine.ask() for engine in engines.values()]:
            engine.answer()  # warm-up
        for name, engine in engines.items():
            if ("vllm-ampere is active" in engine.log.read_text()) != ENGINES[name][0]:
                sys.exit(f"The engine {name} runs on the wrong backend.")
        rounds = [{name: engine.ask().answer() for name, engine in engines.items()} for _n in range(ROUNDS)]
    hopper, ours, ours_async = (best([each[name] for each in rounds]) for name in ENGINES)
    status = report([Figure(work, hopper[work], ours[work], target) for work, target in TARGETS.items()], "ms")
    for work in TARGETS:
        gain = ours[work] / ours_async[work]
        print(f"with async scheduling, {work}: {ours_async[work]:.2f} ms, {gain:.2f} times as fast")
    return status


if __name__ == "__main__":
    if sys.argv[1:]:
        serve(*sys.argv[1:])
    else:
        sys.exit(main())
