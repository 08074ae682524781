"""Sentence embeddings with sentence-transformers/all-MiniLM-L6-v2, checked against ONNX Runtime.

    pip install huggingface_hub safetensors "tokenizers>=1" onnxruntime
    python examples/minilm/embed.py "A cat sleeps on the sofa." "A kitten is napping." "Stocks fell on Monday."

The first run downloads the weights and the model's ONNX export, 90 MB each.
"""

import sys

import numpy as np
from encoder import encode

MODEL, EXPORT = "sentence-transformers/all-MiniLM-L6-v2", "Xenova/all-MiniLM-L6-v2"
SENTENCES = ["A cat sleeps on the sofa.", "A kitten is napping.", "Stocks fell on Monday."]
MOST_TOKENS, TOLERANCE = 256, 1e-5


def arranged(tensors):
    """The arguments of `encode`, from BERT's named tensors: stacked by layer, with each matrix as (inputs, outputs)."""
    count = sum(name.endswith("intermediate.dense.bias") for name in tensors)
    layers = [f"encoder.layer.{layer}" for layer in range(count)]
    norms = [f"{layer}.{name}" for layer in layers for name in ("attention.output", "output")]
    arguments = {
        "words": tensors["embeddings.word_embeddings.weight"],
        "positions": tensors["embeddings.position_embeddings.weight"]
        + tensors["embeddings.token_type_embeddings.weight"][0],
        "norms": [[tensors[f"{n}.LayerNorm.{part}"] for part in ("weight", "bias")] for n in ["embeddings", *norms]],
    }
    sources = {
        "qkv": [f"attention.self.{name}" for name in ("query", "key", "value")],
        "out": ["attention.output.dense"],
        "up": ["intermediate.dense"],
        "down": ["output.dense"],
    }
    for name, parts in sources.items():
        for prefix, kind in (("w", "weight"), ("b", "bias")):
            stacked = [np.concatenate([tensors[f"{layer}.{part}.{kind}"] for part in parts]).T for layer in layers]
            arguments[f"{prefix}_{name}"] = stacked
    return {name: np.ascontiguousarray(value, np.float32) for name, value in arguments.items()}


def load():
    """The tokenizer, the weights, and the same model in ONNX Runtime."""
    from huggingface_hub import hf_hub_download
    from onnxruntime import InferenceSession  # type: ignore[import-untyped]
    from safetensors.numpy import load_file
    from tokenizers import Tokenizer, Truncation

    tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))
    tokenizer.padding, tokenizer.truncation = None, Truncation(MOST_TOKENS)
    weights = arranged(load_file(hf_hub_download(MODEL, "model.safetensors")))
    return tokenizer.compile(), weights, InferenceSession(hf_hub_download(EXPORT, "onnx/model.onnx"))


def reference(session, tokens):
    ids = tokens[None]
    (states,) = session.run(None, {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0})
    mean = states[0].mean(axis=0)
    return mean / np.linalg.norm(mean)


def main(sentences):
    tokenizer, weights, session = load()
    encoded = [np.array(tokenizer.encode(sentence).ids, np.int64) for sentence in sentences]
    embeddings = np.array([encode(tokens, **weights) for tokens in encoded])
    for sentence, similarities in zip(sentences, embeddings @ embeddings.T, strict=True):
        print(*(f"{value:5.2f}" for value in similarities), "", sentence)
    error = np.abs(embeddings - [reference(session, tokens) for tokens in encoded]).max()
    print(f"the largest difference from ONNX Runtime is {error:.1e}")
    return not error <= TOLERANCE


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:] or SENTENCES))
