"""Do some files and the rest of vLLM offer each other all that they import?"""

from __future__ import annotations

import ast
import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from .recipe import FIXED, Sources
from .syntax import A100, bound, name_of, names, parse, reached

# vLLM's names for its compiled modules: _C, _moe_C, _C_stable_libtorch.
COMPILED = re.compile(r"\.(_\w+)?_C(_\w+)?$")
FROM_IMPORT = re.compile(r"from +[\w.]+ +import *(?:\((?:[^)#]|#.*\n)*\)|(?:.*\\\r?\n)*.*)")
OTHER_PLATFORMS = ("forward_hip", "forward_xpu", "forward_cpu", "forward_tpu")
CATCHES_IMPORT_ERROR = {"ImportError", "ModuleNotFoundError", "Exception", "BaseException"}
REMEDY = "The files were made for different versions of vLLM: use the base that the change was made for."


class Import(NamedTuple):
    module: str
    name: str | None


class Package:
    """A base with an overlay on it. Of a base that is not `whole`, nothing is concluded from a file's absence."""

    def __init__(self, base: Sources, overlay: Sources, whole: bool | None = None) -> None:
        self.base = base
        self.overlay = overlay
        self.files = {**base, **overlay}
        self.sources = {_module(path): path for path in self.files if path.endswith(".py")}
        self.compiled = {_module(path) for path in base if path.endswith(".so")}
        self.modules = {parent for module in (*self.sources, *self.compiled) for parent in _lineage(module)}
        self.whole = self._looks_whole() if whole is None else whole

    def mismatches(self, paths: Collection[str]) -> Iterator[str]:
        """What `paths` import in vain, then what the other files import from them in vain."""
        for path in paths:
            for module, name in needs(path, self.files[path]):
                if self._lacks_module(module, path):
                    yield f"{path} imports {module}, which this vLLM does not have. {REMEDY}"
                elif name and self.lacks_name(module, name):
                    yield f"{path} imports {name} from {module}, which does not define it. {REMEDY}"
        for path, (module, name) in self._importers(paths):
            provider = self.sources[module]
            whose = "the overlay's " if provider in self.overlay else ""
            yield f"{path} imports {name}, which {whose}{provider} lacks. {REMEDY}"

    def lacks_name(self, module: str, name: str) -> bool:
        path = self.sources.get(module)
        if not path or name == "*" or f"{module}.{name}" in self.modules or not (tree := parse(self.files[path])):
            return False
        if bound(tree) & {name, "*", "__getattr__"} or re.search(rf"global .*\b{name}\b", self.files[path]):
            return False
        return not path.endswith("__init__.py") or self._lacks_module(f"{module}.{name}", path)

    def _lacks_module(self, module: str, importer: str) -> bool:
        if module in self.modules:
            return False
        if self.compiled and self.whole:
            return True
        if not COMPILED.search(module):
            return self.whole
        # Source alone does not list compiled modules, but it has those that it cannot start without.
        users = (path for path, text in self.base.items() if path.endswith(".py") and module in text)
        relied_on = any(module == need.module for path in users for need in needs(path, self.base[path]))
        return not relied_on and (self.whole or importer in self.base)

    def _importers(self, paths: Collection[str]) -> Iterator[tuple[str, Import]]:
        """Parsing all of vLLM takes many seconds, so a file is parsed only to confirm a suspect statement."""
        modules = {_module(path) for path in paths}
        hints = [f".{module.rpartition('.')[2]} import" for module in modules]
        for path in self.sources.values():
            text = self.files[path]
            if path in paths or not any(hint in text for hint in hints):
                continue
            for statement in FROM_IMPORT.findall(text):
                for need in needs(path, statement) if any(hint in statement for hint in hints) else ():
                    suspect = need.module in modules and need.name and self.lacks_name(need.module, need.name)
                    if suspect and (not parse(text) or need in needs(path, text)):
                        yield path, need

    def _looks_whole(self) -> bool:
        """Judged by files that no overlay brings: are they there, with all that they import?"""
        return all(
            path in self.base and all(need.module in self.modules for need in needs(path, self.base[path]))
            for path in ("__init__.py", *FIXED)
        )


def needs(path: str, source: str) -> list[Import]:
    """The imports from vLLM that a file may run on an A100, and whose failure it does not catch."""
    tree = parse(source)
    found: list[Import] = []
    for node in reached(tree, A100, skip=_optional) if tree else ():
        if isinstance(node, ast.Import):
            found += [Import(alias.name, None) for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            parents = ["vllm", *path.split("/")][: -node.level] if node.level else []
            module = ".".join([*parents, *filter(None, [node.module])])
            found += [Import(module, alias.name) for alias in node.names]
    return [need for need in found if need.module.partition(".")[0] == "vllm"]


def _optional(node: ast.AST) -> bool:
    if isinstance(node, ast.Try):
        return any(not it.type or names(ast.walk(it.type)) & CATCHES_IMPORT_ERROR for it in node.handlers)
    if isinstance(node, ast.With):
        return any(name_of(item.context_expr) == "suppress" for item in node.items)
    return isinstance(node, ast.FunctionDef) and node.name in OTHER_PLATFORMS


def _module(path: str) -> str:
    *folders, file = path.split("/")
    return ".".join(["vllm", *folders, file.partition(".")[0]]).removesuffix(".__init__")


def _lineage(module: str) -> Iterator[str]:
    while module:
        yield module
        module = module.rpartition(".")[0]
