"""Read Python without running it: what a file defines, what would run on a given GPU, and where to edit."""

from __future__ import annotations

import ast
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import lru_cache
from typing import cast

from .recipe import INSTALLED, SUPPORTED

# What a name, attribute or call is known to give on some hardware.
Facts = Mapping[str, int]

_PLATFORMS = dict.fromkeys(("TYPE_CHECKING", "is_cuda", "is_cuda_alike", "is_rocm", "is_xpu", "is_cpu", "is_tpu"), 0)
A100: Facts = {**_PLATFORMS, "is_cuda": 1, "is_cuda_alike": 1, "major": 8, INSTALLED: 1, SUPPORTED: 0}
HOPPER: Facts = {**A100, "major": 9, SUPPORTED: 1}
XPU: Facts = {**_PLATFORMS, "is_xpu": 1, INSTALLED: 0, SUPPORTED: 0}

DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


@lru_cache(maxsize=64)
def parse(source: str) -> ast.Module | None:
    """The syntax tree, which callers share and so must not change; None if this Python cannot read the text."""
    return None if isinstance(tree := _attempt(source), str) else tree


def syntax_error(source: str) -> str | None:
    return None if parse(source) else str(_attempt(source))


def _attempt(source: str) -> ast.Module | str:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return ast.parse(source.lstrip("\ufeff"))
    except SyntaxError as error:
        return f"{error.msg}, line {error.lineno}"
    except (ValueError, RecursionError, MemoryError) as error:
        return str(error) or "it is nested too deeply"


def name_of(node: ast.AST) -> str | None:
    """The last name in `name`, `a.name` or `a.name(...)`."""
    if isinstance(node, ast.Call):
        return name_of(node.func)
    if isinstance(node, ast.Attribute):
        return node.attr
    return node.id if isinstance(node, ast.Name) else None


def names(nodes: Iterable[ast.AST]) -> set[str]:
    return {name for name in map(name_of, nodes) if name}


def definition(tree: ast.AST | None, *path: str) -> ast.AST | None:
    """The function or class at `path`, such as ("Class", "method")."""
    for name in path:
        found = (node for node in getattr(tree, "body", ()) if isinstance(node, DEFINITIONS) and node.name == name)
        tree = next(found, None)
    return tree


def bound(scope: ast.AST) -> set[str]:
    """The names that a module or function binds in its own scope, on any platform."""
    found = set()
    for node in ast.iter_child_nodes(scope):
        if isinstance(node, DEFINITIONS):
            found.add(node.name)
        elif isinstance(node, ast.alias):
            found.add(node.asname or node.name.partition(".")[0])
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            found.add(node.id)
        else:
            found |= bound(node)
    return found


def with_variables(tree: ast.AST, facts: Facts) -> Facts:
    """`facts`, and the variables that only ever hold one of them: `use_deep_gemm = is_deep_gemm_supported()`."""
    values: dict[str, set[bool | None]] = {}
    for node in ast.walk(tree):
        if isinstance(node, (ast.Assign, ast.AnnAssign)) and node.value:
            for name in names(node.targets if isinstance(node, ast.Assign) else [node.target]):
                values.setdefault(name, set()).add(_truth(node.value, facts))
    return {**{name: True in held for name, held in values.items() if held in ({True}, {False})}, **facts}


def reached(node: ast.AST, facts: Facts, skip: Callable[[ast.AST], bool] = lambda _node: False) -> Iterator[ast.AST]:
    """Like `ast.walk`, less the branches that `facts` rule out and the nodes to `skip`."""
    if skip(node):
        return
    yield node
    taken = _truth(node.test, facts) if isinstance(node, (ast.If, ast.IfExp)) else None
    for field, value in ast.iter_fields(node):
        if (field, taken) in (("body", False), ("orelse", True)):
            continue
        for child in value if isinstance(value, list) else [value]:
            if isinstance(child, ast.AST):
                yield from reached(child, facts, skip)
                if _leaves(child, facts):
                    break


def _leaves(node: ast.AST, facts: Facts) -> bool:
    if isinstance(node, ast.If) and (taken := _truth(node.test, facts)) is not None:
        return any(_leaves(statement, facts) for statement in (node.body if taken else node.orelse))
    return isinstance(node, (ast.Return, ast.Raise, ast.Continue))


def _truth(test: ast.expr, facts: Facts) -> bool | None:
    """None where the facts do not decide."""
    if isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
        inner = _truth(test.operand, facts)
        return None if inner is None else not inner
    if isinstance(test, ast.BoolOp):
        decisive = isinstance(test.op, ast.Or)
        parts = [_truth(part, facts) for part in test.values]
        return decisive if decisive in parts else None if None in parts else not decisive
    if isinstance(test, ast.Compare):
        known, other = facts.get(name_of(test.left) or ""), test.comparators[0]
        decided = known is not None and isinstance(test.ops[0], ast.Eq)
        return known == other.value if decided and isinstance(other, ast.Constant) else None
    known = facts.get(name_of(test) or "")
    return None if known is None else bool(known)


def rewrite(source: str, edits: Iterable[tuple[ast.stmt | ast.expr, Callable[[str], str]]]) -> str:
    """Pass each node's text through its function. Every other byte stays, comments and line ends included."""
    body = source.lstrip("\ufeff")
    data = body.encode()
    starts = [0]
    for line in data.splitlines(keepends=True):
        starts.append(starts[-1] + len(line))
    for node, edit in sorted(edits, key=lambda pair: (pair[0].lineno, pair[0].col_offset), reverse=True):
        start = starts[node.lineno - 1] + node.col_offset
        end = starts[cast(int, node.end_lineno) - 1] + cast(int, node.end_col_offset)  # a parsed node has both
        data = data[:start] + edit(data[start:end].decode()).encode() + data[end:]
    return source[: len(source) - len(body)] + data.decode()
