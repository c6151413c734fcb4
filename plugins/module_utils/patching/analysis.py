"""What is missing from a patched vLLM, or would break it, told from its source alone."""

from __future__ import annotations

import ast
import re
import sys
from collections.abc import Iterable, Iterator, Mapping

from ..errors import FleetError
from .fixes import fixed, unfixed
from .imports import Package
from .recipe import (
    ADDED,
    BACKEND,
    FIXED,
    INDEXER,
    INSTALLED,
    KERNELS,
    OVERLAY,
    PLATFORM,
    REGISTRY,
    REPLACED,
    SUPPORTED,
    Sources,
)
from .syntax import A100, HOPPER, XPU, Facts, definition, name_of, names, parse, reached, syntax_error, with_variables

MODEL = "model_executor/models/deepseek_v2.py"
MARLIN_MOE = (
    "model_executor/layers/quantization/compressed_tensors/compressed_tensors_moe/"
    "compressed_tensors_moe_wna16_marlin.py"
)
CONFLICT_MARKER = re.compile(r"^(<{7}|>{7})(\s|$)", re.MULTILINE)
TAKE_IT = "Take the file from pull request 38476."
MOST_SHOWN = 12


def patch_problems(sources: object, overlay: object = None) -> list[str]:
    """For a person's input. With an overlay, judges what vllm_patch would leave: the overlay and both fixes."""
    base = _checked(sources, "sources")
    laid = {} if overlay is None else _checked(overlay, "overlay")
    package = Package({**base, **fixed(base)}, {**laid, **fixed(laid)}) if laid else Package(base, {})
    if not package.files.keys() & {*OVERLAY, *FIXED, MODEL, MARLIN_MOE}:
        return [*damage(package), f"None of the recipe's files is here. Give paths in the package, like {PLATFORM}."]
    return damage(package) + gaps(package)


def damage(package: Package) -> list[str]:
    """What would break vLLM, or shows that the fixes did not take."""
    files = package.files
    marked = [path for path, text in files.items() if _marked(text)]
    python = [path for path in dict.fromkeys([*package.overlay, *OVERLAY]) if path in files and path.endswith(".py")]
    return _once(
        (f"{path} still has conflict markers. Resolve the conflict and remove them." for path in marked),
        (
            f"{path} is not Python. Nothing is compiled, so the change must be Python only: leave the file out."
            for path in package.overlay
            if not path.endswith(".py")
        ),
        (
            f"{path} is not valid Python {sys.version_info[0]}.{sys.version_info[1]} ({error}). Mend the file, or "
            "check it with the Python that runs vLLM."
            for path in (*python, *FIXED)
            if path in files and path not in marked and (error := syntax_error(files[path]))
        ),
        package.mismatches(python),
        unfixed(files),
    )


def gaps(package: Package) -> list[str]:
    """Why a vLLM that works in itself would not serve GLM-5.2 on an A100."""
    files = package.files
    trees = {path: parse(files[path]) for path in REPLACED if path in files}
    expected = (*OVERLAY, *FIXED) if package.whole else ADDED if package.overlay or len(trees) == len(REPLACED) else ()
    return _once(
        too_old(files),
        (f"{path} is missing. {TAKE_IT}" for path in expected if path not in files),
        _unregistered(tree, package) if (tree := trees.get(REGISTRY)) else (),
        _not_offered(tree) if (tree := trees.get(PLATFORM)) else (),
        _misdispatched(tree) if (tree := trees.get(INDEXER)) else (),
        _refuses_to_start(tree) if (tree := trees.get(INDEXER)) else (),
    )


def too_old(files: Sources) -> Iterator[str]:
    remedy = (
        "The base is too old: use vLLM 0.23.0. "
        "(The pull request's own branch is 0.20.2rc1; its change must be laid over a newer base.)"
    )
    if MODEL in files and "index_skip_topk_offset" not in files[MODEL]:
        yield f"{MODEL} cannot share indexers between layers as GLM-5.2 does. {remedy}"
    tree = parse(files.get(MARLIN_MOE, ""))
    if tree and any(isinstance(node, ast.Assert) and name_of(node.test) == "symmetric" for node in ast.walk(tree)):
        yield f"{MARLIN_MOE} refuses the asymmetric INT4 experts of GLM-5.2. {remedy}"


def refuse(problems: list[str], what: str) -> None:
    if problems:
        more = [f"and {len(problems) - MOST_SHOWN} more"] if len(problems) > MOST_SHOWN else []
        raise FleetError("\n- ".join([what, *problems[:MOST_SHOWN], *more]), problems=problems)


def _unregistered(tree: ast.Module, package: Package) -> Iterator[str]:
    for node in getattr(definition(tree, "AttentionBackendEnum"), "body", ()):
        if isinstance(node, ast.Assign) and BACKEND in names(node.targets) and isinstance(node.value, ast.Constant):
            module, _dot, name = str(node.value.value).rpartition(".")
            if (package.whole and module not in package.modules) or package.lacks_name(module, name):
                yield f"{REGISTRY} registers {BACKEND} as {module}.{name}, which does not exist. {TAKE_IT}"
            return
    yield f"{REGISTRY} does not register the backend {BACKEND}. {TAKE_IT}"


def _not_offered(tree: ast.Module) -> Iterator[str]:
    if BACKEND not in names(reached(definition(tree, "_get_backend_priorities") or tree, {**A100, "use_mla": 1})):
        yield f"{PLATFORM} does not offer the backend {BACKEND} on an A100. {TAKE_IT}"


def _misdispatched(tree: ast.Module) -> Iterator[str]:
    """The pull request is older than the XPU kernels, so that arm is judged only where the file has it."""
    a100, hopper, xpu = (names(_run(tree, tree, facts)) for facts in (A100, HOPPER, XPU))
    imported = {node.asname or node.name for node in ast.walk(tree) if isinstance(node, ast.alias)}
    remedy = "It must dispatch three ways: XPU, else DeepGEMM where is_deep_gemm_supported(), else Triton."
    for phase, kernels in KERNELS.items():
        on_xpu, deep_gemm, triton = kernels
        cases = [("an A100", a100, triton), ("Hopper", hopper, deep_gemm)]
        cases += [("XPU", xpu, on_xpu)] if on_xpu in a100 | hopper | xpu else []
        for hardware, used, wanted in cases:
            if (found := [kernel for kernel in kernels if kernel in used]) != [wanted]:
                reaches = " and ".join(found) or "no kernel"
                yield f"On {hardware}, {phase} in {INDEXER} reaches {reaches}, not {wanted} alone. {remedy}"
                break
    for name in sorted(a100 & {INSTALLED, SUPPORTED, *(kernels[2] for kernels in KERNELS.values())}):
        if name not in imported and not definition(tree, name):
            yield f"{INDEXER} calls {name} without importing it. Add the import."


def _refuses_to_start(tree: ast.Module) -> Iterator[str]:
    constructor = definition(tree, "SparseAttnIndexer", "__init__") or ast.Pass()
    # DeepGEMM does not even import on a host that has a driver but no CUDA toolkit.
    hosts = [set(_run(constructor, tree, facts)) for facts in (A100, {**A100, INSTALLED: 0})]
    only_here = set.union(*hosts) - set(_run(constructor, tree, HOPPER))
    remedy = "It must warn and fall back to Triton."
    if any(isinstance(node, ast.Raise) for node in only_here):
        yield f"The constructor in {INDEXER} raises without DeepGEMM. {remedy}"
    elif not all(names(nodes) & {"warning", "warning_once"} for nodes in hosts):
        yield f"The constructor in {INDEXER} gives no warning on an A100, so the log would prove nothing. {remedy}"


def _run(node: ast.AST, tree: ast.Module, facts: Facts) -> Iterator[ast.AST]:
    return reached(node, with_variables(tree, facts))


def _marked(text: str) -> bool:
    return ("<<<<<<<" in text or ">>>>>>>" in text) and bool(CONFLICT_MARKER.search(text))


def _once(*groups: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(problem for group in groups for problem in group))


def _checked(files: object, what: str) -> dict[str, str]:
    expected = f"The {what} must map paths within the vllm package to their text"
    if not isinstance(files, Mapping):
        raise FleetError(f"{expected}, but a {type(files).__name__} was given.")
    for path, text in files.items():
        if not isinstance(path, str) or not isinstance(text, str):
            raise FleetError(f"{expected}, but {path!r} maps to a {type(text).__name__}.")
    return {str(path).removeprefix("./").removeprefix("vllm/"): str(text) for path, text in files.items()}
