"""The two Ampere fixes: ask whether DeepGEMM is supported, not whether it is installed."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Iterator

from .recipe import DEEP_GEMM, FIXED, INSTALLED, SCHEDULER, SUPPORTED, Sources
from .syntax import bound, definition, names, parse, rewrite

HOME = "vllm.utils.deep_gemm"


def fixed(sources: Sources) -> dict[str, str]:
    """The fixed text of whichever of the two files are there. What cannot be fixed is left for `unfixed` to tell."""
    return {path: _fix(path, sources[path]) for path in FIXED if path in sources}


def unfixed(sources: Sources) -> Iterator[str]:
    for path in FIXED:
        if path not in sources or not (tree := parse(sources[path])):
            continue
        scope = _scope(path, tree)
        asked = names(ast.walk(scope)) if scope else set()
        where = f"_lazy_init in {path}" if path == DEEP_GEMM else path
        if INSTALLED in asked:
            yield (
                f"{where} asks {INSTALLED}(), which is true on an A100, where DeepGEMM then fails. "
                f"It must ask {SUPPORTED}(): this is one of the two Ampere fixes, which vllm_patch applies."
            )
        elif SUPPORTED not in asked or SUPPORTED not in bound(tree):
            yield f"{where} has no working {SUPPORTED}() guard, nor one to fix. Use a base that the recipe fits."


def _scope(path: str, tree: ast.Module) -> ast.AST | None:
    """Elsewhere in deep_gemm.py the old question is right: the new one is built on it."""
    return definition(tree, "_lazy_init") if path == DEEP_GEMM else tree


def _fix(path: str, source: str) -> str:
    tree = parse(source)
    if not tree or not (scope := _scope(path, tree)):
        return source
    edits: list[tuple[ast.stmt | ast.expr, Callable[[str], str]]] = [
        (node, _rename) for node in ast.walk(scope) if isinstance(node, ast.Name) and node.id == INSTALLED
    ]
    if edits and path == SCHEDULER and SUPPORTED not in bound(tree):
        for node in tree.body:
            if isinstance(node, ast.ImportFrom) and INSTALLED in bound(node):
                edits.append((node, _rename if node.module == HOME else _import_too))
    return rewrite(source, edits)


def _rename(code: str) -> str:
    return re.sub(rf"(#.*)|\b{INSTALLED}\b", lambda found: found[1] or SUPPORTED, code)


def _import_too(statement: str) -> str:
    return f"from {HOME} import {SUPPORTED}\n{statement}"
