"""site.yml serves a small GlmMoeDsa model on eight ranks through the Ampere backend, where stock vLLM refuses.

It installs four hosts on this machine. A card newer than Ampere poses as an A100 for three of them, and gives the last
the error of vLLM's own kernels, which an Ampere card has to take from the record. With fewer than eight GPUs, the first
card poses as eight, and nvidia-smi is a stand-in for the hosts that use them.
"""

import functools
import getpass
import json
import random
import re
import runpy
import subprocess
import sys
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from statistics import fmean
from types import SimpleNamespace

import pytest
import yaml
from ansible_collections.glm_fleet.ampere.plugins.filter.kv_bytes_per_token import FilterModule

from tests.playbooks import playbook
from tests.standins import nvidia_smi
from tests.support import CHECKOUT, free_port

SUPPORT = CHECKOUT / "backend/tests/support"
GPUS = SimpleNamespace(**runpy.run_path(SUPPORT / "gpus.py"))
RANKS = 8
WIDE = 32  # requests: the most that the fused path takes
TOPK = 2048
ALLOWANCE = 1.1
RECORDED_ON_H100 = {"prefill": 0.0708, "decode": 0.0471}
LONG = 12_000
KV_CACHE_BYTES = {"whole": 1 << 28, "sharded": 1 << 24}
WITHOUT_NVCC = {"VLLM_USE_FLASHINFER_SAMPLER": "0"}  # which the recipe `bundled` sets by itself
GLM = yaml.safe_load((CHECKOUT / "roles/vllm_release/files/profiles/glm-5.2-awq.yml").read_text())
PROFILE = {
    "weights": {"repo": "tests/small-glm", "offline": True},
    "preflight": {"min_compute_capability": "8.0"},
    "serve": {
        "options": {
            "async_scheduling": False,
            "gpu_memory_utilization": 0.01,
            "kv_cache_memory_bytes": KV_CACHE_BYTES["whole"],
            "max_model_len": 16384,
            "max_num_batched_tokens": 2048,
            "max_num_seqs": WIDE,
            "compilation_config": {"cudagraph_capture_sizes": [4, 16, WIDE]},
        },
        "environment": {"VLLM_DEEP_GEMM_WARMUP": "skip"},
        "restart_limit": 0,
    },
    "verify": {"proof": {"cuda_graphs": "Graph capturing finished"}},
    "presets": GLM["presets"],
}

both_caches = pytest.mark.parametrize("host", KV_CACHE_BYTES)
both_phases = pytest.mark.parametrize("phase", RECORDED_ON_H100)


class Site:
    def __init__(self, folder, python):
        self.folder, self.python, self.model = folder, str(python), folder / "model"
        one, eight = GPUS.posing(as_a100=True), GPUS.posing(as_a100=True, ranks=RANKS)
        self.hosts = {
            "whole": {"vllm_serve_environment": eight, "vllm_serve_options": {"tensor_parallel_size": RANKS}},
            "sharded": {
                "vllm_serve_environment": eight,
                "vllm_serve_preset": "long_context",
                "vllm_serve_kv_offload_gib": 1,
                "vllm_serve_options": {
                    "tensor_parallel_size": RANKS,
                    "kv_cache_memory_bytes": KV_CACHE_BYTES["sharded"],
                },
                "vllm_verify_waive": ["sharded_context"],  # random weights retrieve nothing
            },
            "stock": {
                "vllm_serve_environment": one | WITHOUT_NVCC | {"POSE_ALLOWS_DEEP_GEMM_IMPORT": "1"},
                "vllm_runtime_recipe": "stock",
                "gpu_preflight_waive": ["backend"],
            },
        }
        if GPUS.newer_than_ampere():
            self.hosts["hopper"] = {
                "vllm_serve_environment": WITHOUT_NVCC,
                "vllm_runtime_recipe": "stock",
                "vllm_serve_options": {"attention_config": GPUS.HOPPER_ATTENTION},
            }
        nvidia_smi.install(folder / "eight")
        for variables in self.hosts.values():
            variables["vllm_serve_port"] = free_port()
            variables.setdefault("gpu_preflight_waive", []).append("gpu_processes")  # the hosts share a card
        shared = {
            "ansible_connection": "local",
            "ansible_python_interpreter": sys.executable,
            "vllm_release_profile": PROFILE,
            "vllm_release_root": str(folder / "{{ inventory_hostname }}"),
            "vllm_release_user": getpass.getuser(),
            "vllm_runtime_prebuilt": self.python,
            "vllm_runtime_tools_prebuilt": sys.executable,
            "vllm_serve_supervisor": "supervisord",
            "model_weights_source": str(self.model),
        }
        (folder / "hosts.json").write_text(json.dumps({"vllm_hosts": {"hosts": self.hosts, "vars": shared}}))

    def small_model(self, command, data=None):
        argv = [self.python, SUPPORT / "small_model.py", command, self.model]
        return subprocess.run(argv, input=json.dumps(data), stdout=subprocess.PIPE, text=True, check=True).stdout

    def play(self, name, host):
        programs = self.folder / "eight" if "POSE_GPUS" in self.hosts[host].get("vllm_serve_environment", {}) else None
        done = playbook("-i", self.folder / "hosts.json", name, "--limit", host, programs=programs)
        print(done.output)
        return done.output

    def play_all(self, name):
        with ThreadPoolExecutor() as pool:
            return dict(zip(self.hosts, pool.map(lambda host: self.play(name, host), self.hosts)))

    def log(self, host):
        return max((self.folder / host / "hosts" / host / "work/logs").iterdir()).read_text()

    def complete(self, host, prompt, **settings):
        body = {"prompt": prompt, "ignore_eos": True, "return_token_ids": True, **settings}
        url = f"http://127.0.0.1:{self.hosts[host]['vllm_serve_port']}/v1/completions"
        request = urllib.request.Request(url, json.dumps(body).encode(), {"Content-Type": "application/json"})
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=600) as response:
            return json.load(response)["choices"]

    def cache_tokens(self, host):
        return int(re.findall(r"KV cache size: ([\d,]+) tokens", self.log(host))[-1].replace(",", ""))

    def prefill(self, host):
        prompt = random_tokens(0, LONG)
        (choice,) = self.complete(host, prompt, max_tokens=1, prompt_logprobs=0)
        scored = list(zip(prompt, choice["prompt_logprobs"]))[TOPK + 1 :]
        return [(prompt, [entry[str(token)]["logprob"] for token, entry in scored])]

    def decode(self, host):
        """Many tokens in few steps, as a step takes long where ranks share a card."""
        prompt = random_tokens(0, LONG)[:3080]  # which is in the cache
        choices = self.complete(host, prompt, n=WIDE, seed=1, max_tokens=60, temperature=1, logprobs=0)
        return [(prompt + choice["token_ids"], choice["logprobs"]["token_logprobs"][1:]) for choice in choices]

    @functools.cached_property
    def errors(self):
        """Mean absolute error, against transformers in fp32, of tokens that had more than TOPK to select from."""
        hosts = [host for host in self.hosts if host != "stock" and not recap(self.output[host], host)["failed"]]
        with ThreadPoolExecutor() as pool:
            answers = dict(zip(hosts, pool.map(lambda host: (self.prefill(host), self.decode(host)), hosts)))
        runs = {(host, phase): answers[host][n] for n, phase in enumerate(["prefill", "decode"]) for host in hosts}
        wanted = [(tokens, len(served)) for run in runs.values() for tokens, served in run]
        references = iter(json.loads(self.small_model("log-probs", wanted)))
        return {
            name: fmean(abs(a - b) for _tokens, served in run for a, b in zip(served, next(references)))
            for name, run in runs.items()
        }


def random_tokens(seed, length):
    return random.Random(seed).choices(range(16, 4096), k=length)


def recap(output, host):
    line = re.search(rf"^{host} +: (ok=.*)", output, re.MULTILINE)[1]
    return {name: int(count) for name, count in re.findall(r"(\w+)=(\d+)", line)}


@pytest.fixture(scope="module")
def site(tmp_path_factory, vllm_python):
    site = Site(tmp_path_factory.mktemp("site"), vllm_python)
    site.small_model("make")
    try:
        site.output = site.play_all("site.yml")
        yield site
    finally:
        site.play_all("playbooks/uninstall.yml")


@both_caches
def test_the_backend_serves_on_eight_ranks_under_cuda_graphs(site, host):
    assert recap(site.output[host], host)["failed"] == 0
    assert site.log(host).count("vllm-ampere is active") == RANKS
    for line in ("the self-test ended with status 0", "Graph capturing finished", "Marlin", "fuses the experts"):
        assert line in site.log(host)


def test_stock_vllm_refuses_and_the_run_says_why(site):
    assert recap(site.output["stock"], "stock")["failed"] == 1
    assert "No valid attention backend found" in site.log("stock")
    assert "The server died" in site.output["stock"]


@both_caches
def test_the_kv_arithmetic_agrees_with_vllm(site, host):
    per_token = FilterModule().filters()["kv_bytes_per_token"](json.loads((site.model / "config.json").read_text()))
    computed = KV_CACHE_BYTES[host] // per_token * (RANKS if host == "sharded" else 1)
    print(f"{host}: {site.cache_tokens(host)} tokens logged, {computed} computed")
    assert site.cache_tokens(host) == pytest.approx(computed, rel=0.01)


def test_the_long_request_fits_only_because_the_cache_is_sharded(site):
    whole, sharded = (site.cache_tokens(host) / size for host, size in KV_CACHE_BYTES.items())
    print(f"sharding gives {sharded / whole:.2f} times the tokens for the same bytes")
    assert sharded >= 7.5 * whole
    assert 3 * site.cache_tokens("sharded") / RANKS < LONG


@both_phases
@both_caches
def test_log_probabilities_past_2048_tokens_are_as_good_as_hoppers(site, host, phase):
    hopper = site.errors["hopper", phase] if "hopper" in site.hosts else RECORDED_ON_H100[phase]
    print(f"{host} {phase}: {site.errors[host, phase]:.4f}, Hopper's {hopper:.4f}")
    assert site.errors[host, phase] <= ALLOWANCE * hopper


@both_phases
def test_sharding_adds_no_error(site, phase):
    assert site.errors["sharded", phase] <= ALLOWANCE * site.errors["whole", phase]


def test_a_second_run_changes_nothing(site):
    again = recap(site.play("site.yml", "whole"), "whole")
    assert (again["changed"], again["failed"]) == (0, 0)
