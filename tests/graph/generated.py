"""Random graphs, with views, in-place calls, branches and results that are returned twice.

`python tests/graph/generated.py COUNT [--sanitize]` builds so many, and compares them with NumPy.
"""

import os
import random
import subprocess
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))

from graph.networks import Network

import tscript
import tscript.passes
from tscript.nodes.traversal import rename_calls

_SHAPES = [(2, 4), (4, 2), (4, 4), (8,), (2, 2, 2), (2, 1, 4), ("n", 4), (4, "n"), ("n", 2, 2), ("n * 4",)]
_IMAGE = (1, 8, 2, 3)
_BATCH = 20


class _Generator:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.net = Network(seed, n=self.random.choice([0, 1, 2, 3, 5]))
        self.in_function = False

    def results(self):
        net, pick = self.net, self.random.choice
        pool = [
            net.input(*pick([("n", 4), (4, "n"), (2, 4), (4, 4), _IMAGE])) for _ in range(self.random.randint(1, 2))
        ]
        pool += [net.weight(*pick(_SHAPES[:6]))] * self.random.randint(0, 1)
        self.extend(pool, self.random.randint(2, 10), depth=0)
        return [
            pool[-1],
            *(pick(pool) for _ in range(self.random.randint(0, 2))),
            *pool[-1:] * (self.random.random() < 0.2),
        ]

    def extend(self, pool, count, depth):
        for _ in range(count):
            a = self.random.choice(pool[-2:] if self.random.random() < 0.6 else pool)
            pool += self.step(a, pool, depth)

    def like(self, a, pool):
        return self.random.choice([each for each in pool if each.shape == a.shape])

    def step(self, a, pool, depth):
        net, pick = self.net, self.random.choice
        kind = pick(
            [
                "map",
                "map",
                "add",
                "product",
                "reshape",
                "reshape",
                "transpose",
                "fork",
                "overwrite",
                "cast",
                "if",
                "call",
            ]
        )
        if kind == "add":
            return [net.add(a, self.like(a, pool))]
        if kind == "product" and not self.in_function:
            if a.shape == _IMAGE:
                depthwise = pick([False, True])
                return [net.convolve(a, net.weight(8, 1 if depthwise else 8, 3, 3), depthwise)]
            if len(a.shape) == 2 and a.shape[1] in (2, 4):
                return [
                    net.matmul(
                        a,
                        pick([b for b in pool if len(b.shape) == 2 and b.shape[0] == a.shape[1]] or [None])
                        or net.weight(a.shape[1], 4),
                    )
                ]
        if kind == "reshape":
            shapes = [shape for shape in [*_SHAPES, _IMAGE, (8, 6), (1, 8, 6)] if _count(shape) == _count(a.shape)]
            return [net.reshape(a, *pick(shapes))] if shapes else []
        if kind == "transpose":
            return [net.transpose(a, *self.random.sample(range(len(a.shape)), len(a.shape)))]
        if kind == "fork":
            return list(net.fork(a))
        if kind == "overwrite":
            return [net.accumulate(a, self.like(a, pool))]
        if kind == "cast":
            return [net.cast(a)]
        if kind == "if" and depth < 2 and not self.in_function:
            fields = self.random.randint(1, 2)

            def arm():
                self.extend(own := list(pool), self.random.randint(0, 3), depth + 1)
                return [self.like(a, [*own[-self.random.randint(1, 4) :], a]) for _ in range(fields)]

            return net.branch(pick([False, True]), arm, arm)
        if kind == "call" and not self.in_function:
            with net.function(a) as given:
                self.in_function = True
                self.extend(own := [given], self.random.randint(0, 3), depth)
                net.returned, self.in_function = own[-1], False
            return [net.returned]
        return [pick([net.relu, net.halve, net.center, net.reverse])(a)]


def _count(shape):
    """Tells symbolic counts from others."""
    return eval("*".join(map(str, shape)), {"n": 1009})


def network(seed):
    """The network, and the results that it returns."""
    generator = _Generator(seed)
    return generator.net, generator.results()


def check_built(seeds, **options):
    """As one library, since that builds sooner."""
    networks, functions = {}, []
    for seed in seeds:
        networks[seed], results = network(seed)
        module = networks[seed].optimised(*results)
        module = rename_calls(module, {name: f"{name}_{seed}" for name in module.names})
        module = tscript.passes.rewrite(module, lambda node, seed=seed: _renamed_weight(node, seed))
        functions += [
            func.replace(name=f"{func.name}_{seed}", symbol=func.symbol and f"main_{seed}") for func in module.functions
        ]
    library = tscript.build(tscript.IRModule(tuple(functions)), **options)
    for seed, net in networks.items():
        try:
            net.check(library[f"main_{seed}"])
        except Exception as error:
            raise AssertionError(f"seed {seed}:\n{net.script(*net.results)}") from error


def _renamed_weight(node, seed):
    return node.replace(name=f"{node.name}_{seed}") if isinstance(node, tscript.passes.Weight) else None


def main(count, *flags):
    if "--sanitize" in flags and "ASAN_OPTIONS" not in os.environ:
        runtime = subprocess.run(
            ["cc", "-print-file-name=libasan.so"], capture_output=True, text=True, check=True
        ).stdout
        preloaded = f"{runtime.strip()} libstdc++.so.6"  # for isl's exceptions
        settings = {"LD_PRELOAD": preloaded, "ASAN_OPTIONS": "detect_leaks=0", "CC": "cc -fsanitize=address"}
        os.execve(sys.executable, [sys.executable, *sys.argv], os.environ | settings)
    for first in range(0, int(count), _BATCH):
        # The loop optimiser takes most of the time, and has a fuzzer of its own.
        check_built(range(first, first + _BATCH), optimize=first % (10 * _BATCH) == 0)
        print(f"{first + _BATCH} graphs agree with NumPy", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
