"""The shipped examples do what they say."""

import math
import runpy
from pathlib import Path

import numpy as np

import tscript
from tscript.parser import definitions

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_they_round_trip(cli):
    cli("roundtrip", str(EXAMPLES))
    kernels = (path for path in EXAMPLES.rglob("*.py") if definitions(path.read_text()))
    small = [str(path) for path in kernels if path.parent.name != "minilm"]
    assert "lowered stages" in cli("roundtrip", *small, "--lowered")


def test_they_run(cli, capsys):
    assert cli("run", str(EXAMPLES / "sign.py"), "-2.5") == "negative\n"
    assert cli("run", str(EXAMPLES / "softmax.py"), "[[3, 3, 3, 3]]") == "Y = [[0.25, 0.25, 0.25, 0.25]]\n"
    runpy.run_path(str(EXAMPLES / "matmul.py"), run_name="__main__")
    assert "agrees with NumPy" in capsys.readouterr().out


def bert(tensors, tokens):
    """One layer of BERT and the pooling of sentence-transformers, in float64."""

    def dense(x, name):
        return x @ tensors[f"encoder.layer.0.{name}.weight"].T + tensors[f"encoder.layer.0.{name}.bias"]

    def normalized(x, name):
        x = (x - x.mean(1, keepdims=True)) / x.std(1, keepdims=True)
        return x * tensors[f"{name}.LayerNorm.weight"] + tensors[f"{name}.LayerNorm.bias"]

    rows = {"word": tokens, "position": slice(len(tokens)), "token_type": 0}
    x = normalized(sum(tensors[f"embeddings.{key}_embeddings.weight"][at] for key, at in rows.items()), "embeddings")
    q, k, v = (dense(x, f"attention.self.{name}").reshape(-1, 12, 32) for name in ("query", "key", "value"))
    scores = np.exp(np.einsum("ihd,jhd->hij", q, k) / math.sqrt(32))
    heads = np.einsum("hij,jhd->ihd", scores / scores.sum(2, keepdims=True), v).reshape(x.shape)
    x = normalized(x + dense(heads, "attention.output.dense"), "encoder.layer.0.attention.output")
    inner = dense(x, "intermediate.dense")
    inner *= (1 + np.vectorize(math.erf)(inner / math.sqrt(2))) / 2
    mean = normalized(x + dense(inner, "output.dense"), "encoder.layer.0.output").mean(0)
    return mean / np.linalg.norm(mean)


def test_minilm_on_seeded_weights(monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES / "minilm")
    example, rng = runpy.run_path(str(EXAMPLES / "minilm" / "embed.py")), np.random.default_rng(0)
    shapes = {f"attention.{name}": (384, 384) for name in ("self.query", "self.key", "self.value", "output.dense")}
    shapes |= {"intermediate.dense": (1536, 384), "output.dense": (384, 1536)}
    shapes |= {"attention.output.LayerNorm": (384,), "output.LayerNorm": (384,)}
    shapes = {f"encoder.layer.0.{name}": shape for name, shape in shapes.items()} | {"embeddings.LayerNorm": (384,)}
    shapes |= {f"embeddings.{name}_embeddings": (9, 384) for name in ("word", "position", "token_type")}
    tensors = {f"{name}.weight": rng.normal(0, 0.05 if own[1:] else 1, own) for name, own in shapes.items()}
    tensors |= {f"{name}.bias": rng.normal(0, 0.1, own[0]) for name, own in shapes.items()}
    tokens, encode = rng.integers(0, 9, 5), tscript.build(example["encode"], optimize=False).encode
    np.testing.assert_allclose(encode(tokens, **example["arranged"](tensors)), bert(tensors, tokens), atol=1e-6)
