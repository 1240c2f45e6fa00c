"""What can be told about a module from its file, without running it."""

import ast
import functools
import hashlib
import os
from collections.abc import Iterable
from pathlib import Path

_LIBRARIES = (str(Path(os.__file__).parent) + os.sep, str(Path(__file__).parent) + os.sep)
_NEVER_RUN = ("__name__ == '__main__'", "TYPE_CHECKING", "typing.TYPE_CHECKING")
_NOT_THE_USERS = ("rlrun", "__main__", "__mp_main__", "_remote_module_non_scriptable")  # torch's


def is_installed(path: str) -> bool:
    return "site-packages" in path or "dist-packages" in path or f"{path}/".startswith(_LIBRARIES)


def is_users(name: str, file: str) -> bool:
    """Whether the module is Python source that no installer put in place."""
    if not file.endswith(".py") or is_installed(file) or name.partition(".")[0] in _NOT_THE_USERS:
        return False
    return not _holds_distributions(home(name, Path(file)))


def home(name: str, file: Path) -> Path:
    """The folder on Python's path from which the module comes."""
    return file.parents[min(name.count(".") + (file.stem == "__init__"), len(file.parents) - 1)]


@functools.cache
def _holds_distributions(folder: Path) -> bool:
    """As after `pip install --target`."""
    return any(folder.glob("*.dist-info"))


def read(file: Path) -> bytes | None:
    try:
        return file.read_bytes()
    except OSError:
        return None


class _Essence(ast.NodeTransformer):
    """Drops docstrings, and the blocks that an import never runs."""

    def visit_Expr(self, node: ast.Expr) -> ast.AST | None:
        return None if isinstance(node.value, ast.Constant) else node

    def visit_If(self, node: ast.If) -> ast.AST | list[ast.stmt]:
        self.generic_visit(node)
        return node.orelse if ast.unparse(node.test) in _NEVER_RUN else node


@functools.lru_cache(maxsize=256)
def _tree(source: bytes) -> ast.AST:
    try:
        tree: ast.AST = _Essence().visit(ast.parse(source))
    except (SyntaxError, ValueError):  # which importing it will report
        return ast.Constant(source)
    return tree


@functools.lru_cache(maxsize=4096)
def digest(source: bytes) -> str:
    """The same for sources that differ only in comments, docstrings and layout."""
    return hashlib.sha256(ast.unparse(_tree(source)).encode(errors="replace")).hexdigest()


def fingerprint(sources: Iterable[bytes]) -> str:
    """Of several modules, wherever they lie."""
    return hashlib.sha256("".join(sorted(set(map(digest, sources)))).encode()).hexdigest()[:8]


@functools.lru_cache(maxsize=4096)
def imports(source: bytes) -> list[str]:
    """Every name that may be a module which it imports, now or later. Relative ones keep dots.

    A name that is computed, as `f"levels.{n}"` is, comes with `*` for what is not yet known.
    """
    names = []
    for node in ast.walk(_tree(source)):
        match node:
            case ast.Import():
                names += [alias.name for alias in node.names]
            case ast.ImportFrom():
                parent = "." * node.level + (f"{node.module}." if node.module else "")
                names += [parent + alias.name for alias in node.names]
            case ast.Call(args=[name, *_]):
                if ast.unparse(node.func).endswith(("import_module", "__import__")):
                    names.append(_pattern(name))
            case ast.keyword(arg="entry_point", value=ast.Constant(str(entry_point))):
                names.append(entry_point.partition(":")[0])
    return names


def _pattern(name: ast.expr) -> str:
    match name:
        case ast.Constant(str(text)):
            return text
        case ast.JoinedStr(parts):
            return "".join(map(_pattern, parts))
        case ast.BinOp(left, ast.Add(), right):
            return _pattern(left) + _pattern(right)
    return "*"
