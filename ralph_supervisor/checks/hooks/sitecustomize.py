"""Hooks pytest and unittest when they are imported. Any Python may run this, however old."""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class _Finder:
    def find_spec(self, name: str, path: "Any", target: "Any" = None) -> "Any":
        if name not in ("_pytest.config", "unittest.runner"):
            return None
        from importlib.machinery import PathFinder

        spec: Any = PathFinder.find_spec(name, path)
        if spec and not hasattr(spec.loader, "archive"):
            load = spec.loader.exec_module

            def load_and_hook(module: "Any") -> None:
                load(module)
                _import_from([_HERE, *sys.path], "ralph_report").hook(module)

            spec.loader.exec_module = load_and_hook
        return spec


def _import_from(folders: "list[str]", name: str) -> "Any":
    before, sys.path = sys.path, folders
    try:
        return __import__(name)
    finally:
        sys.path = before


_HERE = __file__.rpartition(os.sep)[0]
if __name__ == "sitecustomize":
    if sys.version_info >= (3, 7):  # noqa: UP036
        sys.meta_path.insert(0, _Finder())
    sys.path[:] = [folder for folder in sys.path if folder != _HERE]
    _own = sys.modules.pop(__name__)
    try:
        __import__(__name__)  # the one that this file hides
    except ImportError:
        sys.modules[__name__] = _own
