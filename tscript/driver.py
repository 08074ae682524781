"""Lower, build and load."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from tscript.analysis.calls import uncalled
from tscript.analysis.effects import reachable
from tscript.analysis.stale_reads import stale_reads
from tscript.analysis.surprises import narrow_arithmetic
from tscript.backend_c.dispatch import ranked_cpus
from tscript.backend_c.linking import Linker
from tscript.backend_c.names import identifier
from tscript.backend_c.weights import SUFFIX as WEIGHTS_SUFFIX
from tscript.building.compilation import Progress
from tscript.building.library import Library
from tscript.core.cache import write_whole
from tscript.core.diagnostics import BuildError, ScriptError, listed, warn
from tscript.core.options import Keywords, Options
from tscript.graph.lowering import built_graphs, lower_graphs, refusals, warn_of_refusals
from tscript.graph.weights import without_weights
from tscript.lowering.context import Note
from tscript.lowering.pipeline import (
    LOWERED,
    UserPass,
    made_public,
    recorded_options,
    run_pipeline,
    stages,
    through_user_passes,
)
from tscript.machine.toolchain import find_compiler
from tscript.nodes import (
    PACKED_PREFIX,
    Call,
    For,
    FuncCall,
    IRModule,
    LaunchThread,
    Node,
    PrimFunc,
    Program,
    While,
    as_module,
)
from tscript.nodes.traversal import walk
from tscript.ops.records import Effect
from tscript.runtime.library import Module, open_library

if TYPE_CHECKING:
    from tscript.runtime.interpreted import InterpretedModule
    from tscript.schedule.trace import Trace

Passes = Sequence[UserPass | Callable[[PrimFunc], PrimFunc]]
_DEFAULT_PREFIX = "kernel"
OUTPUT_SUFFIXES = (".so", ".dylib", ".o", ".a", ".c")


class BuildKeywords(Keywords, total=False):
    passes: Passes
    schedule: Trace | None


def lower(
    node: PrimFunc | IRModule,
    after: str | None = None,
    *,
    passes: Passes = (),
    schedule: Trace | None = None,
    **options: Unpack[Keywords],
) -> PrimFunc | IRModule:
    """The IR after the pass named `after`, or after the last. The options are those of `build`.

    `passes` are your own, each from PrimFunc to PrimFunc. They run first, unless given as `UserPass(function, after)`.
    `schedule` is a trace. It is applied to the script, and from `begin_plan` on it takes the optimiser's place.
    """
    node, own = scheduled(node, schedule, passes)
    return _shaped_like(node, run_pipeline(*prepared(node, options, keeps_kernels=True), after, own))


def scheduled(node: Program, schedule: Trace | None, passes: Passes = ()) -> tuple[Program, list[UserPass]]:
    """The program after a trace's steps for the script; and the passes, with one for its plan if it has one."""
    if schedule is None:
        return node, _placed(passes)
    from tscript.lowering.given_schedule import plan_pass, with_steps
    from tscript.schedule.trace import Trace

    if not isinstance(schedule, Trace):
        raise TypeError(f"`schedule` must be a Trace, such as `sch.trace`, not {type(schedule).__name__}")
    steps, plan = schedule.parted()
    node = _shaped_like(node, with_steps(steps, as_module(node))) if steps.insts else node
    return node, [*_placed(passes), plan_pass(plan)] if plan.insts else _placed(passes)


def lower_in_stages(
    node: PrimFunc | IRModule, passes: Passes = (), **options: Any
) -> Iterator[tuple[str, PrimFunc | IRModule]]:
    """The name of each pass in turn, with what `lower` would give after it."""
    for name, lowered in stages(*prepared(node, options, keeps_kernels=True), _placed(passes)):
        yield name, _shaped_like(node, lowered)


def explain(node: PrimFunc | IRModule, passes: Passes = (), **options: Unpack[Keywords]) -> list[Note]:
    """What lowering does with each loop nest, or what stands in its way, in the order of the script's lines.

    Each note has a `line` and a `text`. The options are those of `build`.
    """
    notes: list[Note] = []
    for _ in stages(*prepared(node, options, keeps_kernels=True), _placed(passes), notes):
        pass
    return sorted(notes, key=lambda note: note.line)


def plan(node: PrimFunc | IRModule, passes: Passes = (), **options: Any) -> Trace:
    """The optimiser's steps. Given back as `schedule`, they build the same code."""
    from tscript.lowering.given_schedule import own_plan

    return own_plan(*prepared(node, options, keeps_kernels=True), _placed(passes))


def _placed(passes: Passes) -> list[UserPass]:
    return [each if isinstance(each, UserPass) else UserPass(each) for each in passes]


def _shaped_like(node: PrimFunc | IRModule, lowered: IRModule) -> PrimFunc | IRModule:
    return lowered[lowered.names[0]] if isinstance(node, PrimFunc) and len(lowered.names) == 1 else lowered


def build(node: PrimFunc | IRModule, *, progress: Progress | None = None, **options: Unpack[BuildKeywords]) -> Module:
    """Compile IR of any stage, and load it: `build(node)["name"](*args)`.

    `exact=True` rounds as the interpreter does, with no fused multiply-add, regrouping or vector math.
    `checked=False` drops the checks of indices. `threads=False` runs parallel loops in order.
    `compiler` and `cpu` choose the target, and `vector_bits` is its vector width unless it is given.
    With a list as `cpu`, the library has code for each, and picks the best when it is loaded.
    Calls of C functions are checked against `headers`, which are read with `include_dirs` and `defines`.
    `sources`, `libraries` and `library_dirs` are linked.
    `params` maps the names of parameters to arrays, which the library then holds. `all_functions=True` makes the
    private tensor functions callable too. `progress(done, total)` is called as the parts of a module are compiled.
    `passes` and `schedule` are those of `lower`.
    """
    library = _library(node, options)
    module = Module(library.linked(Linker.library, progress, lambda: import_module("tvm_ffi")), library.manifest)
    return module.with_names_of(as_module(node).prim_funcs)


def callable_kernel(func: PrimFunc) -> Callable[..., Any]:
    """What calling a PrimFunc calls. It is built with the default options."""
    entry = made_public(func)
    callees = tuple(callee.replace(symbol=None) for callee in func.callees)
    function = build(entry.replace(callees=callees)).for_kernel(entry.entry_name)
    function.packed.release_gil = not all(map(_is_brief, walk(func.body)))
    return function


def _is_brief(node: Node) -> bool:
    """A function that has only such nodes ends sooner than Python's lock could be given up and taken again."""
    if isinstance(node, Call):
        return node.op.effect < Effect.WRITES
    return not isinstance(node, For | While | LaunchThread | FuncCall)


def _warn_of_surprises(module: IRModule) -> None:
    """Lowering puts in casts of its own, so only what is still as it was written is looked at."""
    functions = module.prim_funcs
    for func in functions.values():
        if LOWERED not in func.attrs.keys:
            for warning in (*narrow_arithmetic(func, functions), *stale_reads(func)):
                if warning.span is not None:
                    warn(warning.message, warning.span, warning.hint)


def interpret(
    node: PrimFunc | IRModule, *, params: Mapping[str, Any] | None = None, all_functions: bool = False
) -> InterpretedModule:
    """Run IR of any stage with no C compiler: `interpret(node)["name"](*args)`. It is what an exact build must match.

    A read of memory that was never written, or a race in a parallel loop, is a ScriptError.
    """
    from tscript.runtime.interpreted import InterpretedModule

    _warn_of_surprises(as_module(node))
    module = _with_an_entry(as_module(node), all_functions)
    functions = _tensor_functions(module, params, all_functions, optimize=False).prim_funcs
    return InterpretedModule(functions).with_names_of(functions)


def export(
    node: PrimFunc | IRModule,
    path: str | os.PathLike[str],
    *,
    progress: Progress | None = None,
    **options: Unpack[BuildKeywords],
) -> Path:
    """Write a `.so`, `.dylib`, `.a`, `.o` or `.c` file, and its header beside it. Gives the header's path.

    The C functions of `libgemm.so` and of `gemm.c` are called `gemm_NAME`. The options are those of `build`.
    """
    output = Path(path)
    if output.suffix not in OUTPUT_SUFFIXES:
        raise ValueError(f"the output must end in {listed(OUTPUT_SUFFIXES, 'or')}, and {output} does not")
    library = _library(node, options, _prefix(output))
    header = output.with_suffix(".h")
    _check_not_an_input([output, header], library.options)
    if output.suffix != ".c":
        write_whole(output, _linked(library, output, progress).read_bytes())
    else:
        write_whole(output, os.fsencode(library.c_file()))
        if library.weights:
            write_whole(Path(f"{output}{WEIGHTS_SUFFIX}"), b"".join(library.weights.chunks()))
    write_whole(header, library.header.encode())
    return header


def _linked(library: Library, output: Path, progress: Progress | None) -> Path:
    compiler = find_compiler(library.options.compiler, library.options.cpu)
    if output.suffix == ".dylib" and not compiler.is_for_macos:
        raise BuildError(f"a .dylib is for macOS, and `{compiler.command[0]}` builds for another system: write a .so")
    if output.suffix == ".o":  # joining parts would need the target's linker, and pull in a sanitizer's runtime
        return library.linked(Linker.object_file, progress, is_whole=True)
    return library.linked(
        Linker.archive if output.suffix == ".a" else partial(Linker.library, name=output.name), progress
    )


def _check_not_an_input(outputs: Sequence[Path], options: Options) -> None:
    included = [Path(folder, name) for folder in (".", *options.include_dirs) for name in options.headers]
    for file in (*included, *map(Path, options.sources + options.libraries)):
        if file.exists() and file.resolve() in [output.resolve() for output in outputs]:
            raise BuildError(f"the output would replace {file}, which the build reads: give it another name")


def load(path: str | os.PathLike[str]) -> Module:
    """Load a library that tscript built. It needs no other file, and no compiler."""
    return open_library(Path(path))


def prepared(
    node: PrimFunc | IRModule, given: Mapping[str, Any], *, keeps_kernels: bool = False
) -> tuple[IRModule, Options]:
    """What the passes start from, and their options."""
    module, given = as_module(node), dict(given)
    params, all_functions = given.pop("params", None), given.pop("all_functions", False)
    options = resolve_options(module, given)
    return _tensor_functions(
        module, params, all_functions, optimize=options.optimize, keeps_kernels=keeps_kernels
    ), options


def _tensor_functions(
    module: IRModule,
    params: Mapping[str, Any] | None,
    all_functions: bool,
    *,
    optimize: bool,
    keeps_kernels: bool = False,
) -> IRModule:
    """With its weights bound, and tensor functions in the place of the Relax functions that are built.

    Those call kernels of their own. With `keeps_kernels`, the private ones that the script has stay beside them.
    """
    own, graphs = module.prim_funcs, built_graphs(module)
    if graphs or params is not None:
        params = {} if params is None else params
        module = lower_graphs(module, graphs, params, optimize=optimize, keeps_all=all_functions or keeps_kernels)
    if all_functions:
        functions = module.prim_funcs.values()
        module = module.replace(functions=tuple(made_public(func) if func.name in own else func for func in functions))
    return module


def resolve_options(module: IRModule, given: dict[str, Any]) -> Options:
    """What was asked for, then what the module was lowered with, then what suits the target."""
    asked = Options.of(given)
    if len(asked.cpus) > 1:
        raise BuildError(f"lowered IR is for one CPU, so name one of {listed(asked.cpus, 'or')}; a build takes several")
    recorded = recorded_options(module)
    for name in sorted(given.keys() & recorded.keys()):
        if given[name] != recorded[name]:
            message = f"this IR was lowered with {name}={recorded[name]}, so it cannot take {name}={given[name]}"
            raise ScriptError(message, hint="leave the option out, or start from the script")
    chosen = recorded | {name: getattr(asked, name) for name in given}
    if "vector_bits" not in chosen:
        with suppress(BuildError):
            chosen["vector_bits"] = find_compiler(asked.compiler, asked.cpu).vector_bits
    return Options.of(chosen)


def generate(node: PrimFunc | IRModule, given: dict[str, Any]) -> str:
    """The C of a program, as one file."""
    return _library(node, given).c_file()


def _library(node: PrimFunc | IRModule, given: Mapping[str, Any], prefix: str = _DEFAULT_PREFIX) -> Library:
    _warn_of_surprises(as_module(node))
    given = dict(given)
    node, passes = scheduled(node, given.pop("schedule", None), given.pop("passes", ()))
    params, all_functions = given.pop("params", None), given.pop("all_functions", False)
    entered, targets = _with_an_entry(as_module(node), all_functions), []
    for cpu in ranked_cpus(Options.of(given)):
        module, options = prepared(entered, given | {"cpu": cpu, "params": params, "all_functions": all_functions})
        # The cache goes by the IR, so it needs no key for a pass that has already run.
        module = through_user_passes(IRModule(tuple(module.prim_funcs.values()), module.attrs), options, passes)
        targets.append((module, options))
    return Library(targets, without_weights(node).script(), prefix)


def with_callees(program: Program, name: str) -> Program:
    """The function `name`, made public, with those that it calls, and with its packed entry if it is lowered."""
    module = as_module(program)
    functions = module.prim_funcs
    if name in module.graph_funcs:
        return _with_only_public(module, name)
    if name not in functions:
        raise ScriptError(f"`{name}` is a Relax function, which is only kept as text", module[name].span)
    picked = made_public(functions[name])
    by_symbol = {func.symbol: func for func in functions.values()}
    entry = by_symbol.get(f"{PACKED_PREFIX}{picked.symbol}", picked)
    kept = {func.name: func for func in reachable(entry, functions)} | {name: picked}
    return picked if len(kept) == 1 else IRModule(tuple(kept.values()), span=module.span)


def callable_form(program: Program, name: str, params: Mapping[str, Any] | None) -> IRModule:
    """The function `name` and what it calls, as tensor functions that no optimisation has touched."""
    return _tensor_functions(
        _with_an_entry(as_module(with_callees(program, name)), False), params, False, optimize=False
    )


def _with_only_public(module: IRModule, name: str) -> IRModule:
    others = [
        module[other].replace(symbol=None) for other in (*module.prim_funcs, *module.graph_funcs) if other != name
    ]
    picked = module[name].replace(symbol=module[name].symbol or name)
    return module.replace(functions=(picked, *others))


def _with_an_entry(module: IRModule, all_functions: bool) -> IRModule:
    """If all functions are private, the one that no other calls is made public.

    A Relax function that is not built is an error, unless tensor functions are public beside it.
    """
    functions, graphs = module.prim_funcs, module.graph_funcs
    has_kernels = any(func.symbol or all_functions for func in functions.values())
    if not has_kernels and not any(func.symbol for func in graphs.values()):
        if len(roots := uncalled(functions)) == 1:
            warn_of_refusals(refusals(module))
            others = (func for func in module.functions if func.name != roots[0])
            return module.replace(functions=(made_public(functions[roots[0]]), *others))
        if len(graphs) == 1 == len(module.names) - len(functions):
            module = _with_only_public(module, *graphs)
    errors = refusals(module)
    if not has_kernels and errors:
        raise next(iter(errors.values()))
    if not has_kernels and not any(func.symbol for func in module.graph_funcs.values()):
        raise ScriptError("the module has no public function to build", module.span, "--all builds the private ones")
    warn_of_refusals(errors)
    return module


def _prefix(output: Path) -> str:
    name = identifier(output.stem.removeprefix("lib") if output.suffix in (".so", ".dylib", ".a") else output.stem)
    is_usable = name[:1].isalpha() and name.partition("_")[0].lower() not in ("ts", "tscript")
    return name if is_usable else f"lib{name}"
