"""Resolve the one known conflict, in the indexer, from the three versions that git holds.

Both sides wrapped the same two DeepGEMM calls: the base in `if XPU: ... else:`, the pull request in
`if supported: ... else: Triton`. Some bases also reworded the error that the pull request turns into a warning.
So take those statements out of the pull request, let git merge the rest, and put them back where they now belong.
"""

from __future__ import annotations

import ast
from collections.abc import Callable
from typing import cast

from .recipe import INSTALLED, KERNELS, SUPPORTED
from .syntax import definition, name_of, names, parse, rewrite

Edit = tuple[ast.stmt, Callable[[str], str]]


class _Unknown(Exception):
    """The files do not have the shape described above."""


def resolve(ancestor: str, base: str, change: str, merge: Callable[[str, str, str], str | None]) -> str | None:
    """None if this is another conflict. `merge(base, ancestor, change)` gives None unless it is clean."""
    deep_gemm_kernels = [kernels[1] for kernels in KERNELS.values()]
    try:
        taken_out: list[Edit] = [_put(_guard(ancestor, INSTALLED), ancestor, _guard(change, SUPPORTED))]
        for deep_gemm in deep_gemm_kernels:
            taken_out.append(_put(_call(ancestor, deep_gemm), ancestor, _branch(change, deep_gemm)))
        merged = merge(base, ancestor, rewrite(change, taken_out))
        if merged is None:
            return None
        put_back = [_put(_guard(change, SUPPORTED), change, _guard(merged, INSTALLED))]
        if ast.dump(_guard(merged, INSTALLED).test) != ast.dump(_guard(ancestor, INSTALLED).test):
            return None
        for deep_gemm in deep_gemm_kernels:
            call = _call(merged, deep_gemm)
            # Had the base changed the arguments, the pull request's copy would undo that.
            if ast.dump(call) != ast.dump(_call(ancestor, deep_gemm)):
                return None
            put_back.append(_put(_branch(change, deep_gemm), change, call))
        return rewrite(merged, put_back)
    except _Unknown:
        return None


def _put(statement: ast.stmt, source: str, place: ast.stmt) -> Edit:
    """An edit that replaces `place` by `statement` of `source`, indented to suit."""
    text = ast.get_source_segment(source, statement) or ""
    return place, lambda _old: text.replace("\n" + " " * statement.col_offset, "\n" + " " * place.col_offset)


def _call(source: str, kernel: str) -> ast.stmt:
    return _only(parse(source), lambda node: isinstance(node, ast.Assign) and name_of(node.value) == kernel)


def _branch(source: str, kernel: str) -> ast.stmt:
    call = _call(source, kernel)
    return _only(parse(source), lambda node: isinstance(node, ast.If) and call in node.body + node.orelse)


def _guard(source: str, question: str) -> ast.If:
    constructor = definition(parse(source), "SparseAttnIndexer", "__init__")
    guard = _only(constructor, lambda node: isinstance(node, ast.If) and question in names(ast.walk(node.test)))
    return cast(ast.If, guard)


def _only(scope: ast.AST | None, fits: Callable[[ast.stmt], bool]) -> ast.stmt:
    found = [node for node in ast.walk(scope) if isinstance(node, ast.stmt) and fits(node)] if scope else []
    if len(found) != 1:
        raise _Unknown
    return found[0]
