"""The normal form that `loose=True` compares: without what TVM adds to a program when it prints it."""

from __future__ import annotations

import platform
import shlex
from fnmatch import fnmatch
from typing import Any

from tscript import nodes as n
from tscript.arith.analyzer import Analyzer
from tscript.nodes.traversal import rewrite, walk

_GPU = {"max_num_threads": 256, "thread_warp_size": 1}
# What TVM fills in for each kind of target, on a machine without that device.
_DEFAULTS: dict[str, dict[str, Any]] = {
    "cuda": {"arch": "sm_50", "max_num_threads": 1024, "thread_warp_size": 32},
    "nvptx": {"mcpu": "sm_50", "mtriple": "nvptx64-nvidia-cuda", "max_num_threads": 1024, "thread_warp_size": 32},
    "rocm": _GPU
    | {
        "mcpu": "gfx900",
        "mtriple": "amdgcn-amd-amdhsa-hcc",
        "max_shared_memory_per_block": 65536,
        "max_threads_per_block": 256,
        "thread_warp_size": 64,
    },
    "metal": _GPU
    | {
        "max_function_args": 31,
        "max_shared_memory_per_block": 32768,
        "max_threads_per_block": 256,
        "thread_warp_size": 16,
    },
    "opencl": _GPU
    | {
        "image_base_address_alignment": 64,
        "max_function_args": 128,
        "max_shared_memory_per_block": 16384,
        "max_threads_per_block": 256,
        "texture_depth_limit": 2048,
        "texture_spatial_limit": 16384,
    },
    "vulkan": _GPU | {"max_threads_per_block": 256, "supports_float32": True, "supports_int32": True},
    "webgpu": _GPU | {"max_shared_memory_per_block": 32768, "supports_subgroups": False},
}
_DEFAULT_KEYS = {kind: ["cuda" if kind == "nvptx" else kind, "gpu"] for kind in _DEFAULTS} | {
    "hexagon": ["hexagon", "cpu"],
    "ext_dev": [],
}
_LISTS = ("keys", "libs", "mattr", "cl-opt")


def loosened(root: n.Node) -> n.Node:
    """`root` with no declared regions, no defaults in its targets, and its loop bounds as sorted sums."""
    arithmetic = Analyzer()
    for node in walk(root):
        if isinstance(node, n.Var):  # terms then sort by definition, however a bound was written
            arithmetic.form(node)

    def rule(node: n.Node) -> n.Node | None:
        if isinstance(node, n.Block):
            return node.replace(reads=None, writes=None)
        if isinstance(node, n.For | n.Axis):
            node = node.replace(start=arithmetic.canonical(node.start), stop=arithmetic.canonical(node.stop))
            if isinstance(node, n.For) and node.step is not None:
                step = arithmetic.canonical(node.step)
                return node.replace(step=None if isinstance(step, n.IntImm) and step.value == 1 else step)
            return node
        return n.Target(n.to_map(_settings(node)), span=node.span) if isinstance(node, n.Target) else None

    return rewrite(root, rule)


def _settings(target: Any) -> dict[str, Any]:
    """What a target says beyond the defaults of its kind. It is a string, a dict or a node."""
    if isinstance(target, n.Target):
        host = {} if target.host is None else {"host": _settings(n.to_python(target.host))}
        return _settings(n.to_python(target.spec)) | host
    given = dict(target) if isinstance(target, dict) else target_settings(str(target))
    if given.get("host") is not None:
        given["host"] = _settings(given["host"])
    kind = str(given.get("kind"))
    if kind == "llvm" and fnmatch(str(given.get("mtriple")), f"{platform.machine()}-*{platform.system().lower()}*"):
        del given["mtriple"]  # its default is this machine's, under whichever vendor TVM was built
    defaults = {"tag": "", "mtriple": "", "keys": _DEFAULT_KEYS.get(kind, ["cpu"])} | _DEFAULTS.get(kind, {})
    return {key: value for key, value in given.items() if not _is_default(value, defaults.get(key))}


def _is_default(value: Any, default: Any) -> bool:
    return type(value) is type(default) and bool(value == default)


def target_settings(text: str) -> dict[str, Any]:
    """The settings of a target such as "cuda -arch=sm_80"."""
    try:
        kind, *words = shlex.split(text)
    except ValueError:
        return {"kind": text}
    settings: dict[str, Any] = {"kind": kind}
    for word in words:
        key, equals, value = word.lstrip("-").partition("=")
        is_number = value.isascii() and value.isdigit() and len(value) < 20
        settings[key] = value.split(",") if key in _LISTS else int(value) if is_number else value if equals else True
    return settings
