"""Turn a publisher's safetensors weights into an int8 ONNX model, without torch.

Each graph takes the token ids of one text, so it needs no padding mask, and returns the pooled vector.
"""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx  # also teaches numpy the bfloat16 type
from onnx import TensorProto, helper, numpy_helper
from safetensors import safe_open

from skillmem.recall.models import DIMENSIONS, Model

#: Both models have this shape. Their files are checked by hash, so no config.json has to be read.
_LAYERS, _HEADS = 12, 12
#: The domain of onnxruntime's fused operators.
_FUSED = "com.microsoft"
#: Weights use 7 bits: with 8, sums overflow on x86 processors that lack VNNI.
_WEIGHT_RANGE = 63
_ROWS_AT_ONCE = 10_000


class _Graph:
    """An ONNX graph under construction. A value is its name, and an array becomes a constant."""

    def __init__(self, weights: Any) -> None:
        self.weights = weights
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []

    def read(self, name: str) -> Any:
        return self.weights.get_tensor(name).astype(np.float32)

    def constant(self, array: Any) -> str:
        self.constants.append(numpy_helper.from_array(np.asarray(array), f"c{len(self.constants)}"))
        return self.constants[-1].name

    def add(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        return self.add_many(1, operator, *inputs, **attributes)[0]

    def add_many(self, count: int, operator: str, *inputs: Any, **attributes: Any) -> list[str]:
        names = [each if isinstance(each, str) else self.constant(each) for each in inputs]
        outputs = [f"v{len(self.nodes)}_{number}" for number in range(count)]
        self.nodes.append(helper.make_node(operator, names, outputs, **attributes))
        return outputs

    def look_up(self, name: str) -> str:
        """The rows of the table *name* for the input tokens. The table is most of a model, so it is read in parts."""
        table = self.weights.get_slice(name)
        size = table.get_shape()[0]
        parts = [
            _quantise(table[start : min(start + _ROWS_AT_ONCE, size)].astype(np.float32), 127)
            for start in range(0, size, _ROWS_AT_ONCE)
        ]
        rows, scales = (self.add("Gather", np.concatenate(each), "input_ids") for each in zip(*parts, strict=True))
        return self.add("Mul", self.add("Cast", rows, to=TensorProto.FLOAT), scales)

    def linear(self, value: str, matrix: Any, bias: Any = "") -> str:
        numbers, scales = _quantise(matrix, _WEIGHT_RANGE)
        return self.add("DynamicQuantizeMatMul", value, numbers.T, scales.ravel(), "", bias, domain=_FUSED)

    def positions(self) -> str:
        """0, 1, 2 and so on, one for each input token."""
        length = self.add("Gather", self.add("Shape", "input_ids"), np.int64(1))
        return self.add("Range", np.int64(0), length, np.int64(1))


def _quantise(matrix: Any, limit: int) -> tuple[Any, Any]:
    """*matrix* as int8, and the scale of each row."""
    scales = np.maximum(np.abs(matrix).max(axis=1, keepdims=True), 1e-12) / np.float32(limit)
    return np.rint(matrix / scales).astype(np.int8), scales


def _modernbert(graph: _Graph, tokens: int) -> str:
    """Every third layer attends to the whole text, the others to 64 tokens each way. The first token is the result."""

    def norm(value: str, name: str) -> str:
        return graph.add("LayerNormalization", value, graph.read(f"{name}.weight"), epsilon=1e-5)

    def rotations(base: int) -> list[str]:
        width = DIMENSIONS // _HEADS
        angles = np.outer(np.arange(tokens), float(base) ** (-np.arange(0, width, 2) / width))
        return [graph.constant(each(angles).astype(np.float32)) for each in (np.cos, np.sin)]

    def first_token(value: str) -> str:
        return graph.add("Gather", value, _int64(0), axis=1)

    positions = graph.positions()
    row = graph.add("Unsqueeze", positions, _int64(0))
    distance = graph.add("Abs", graph.add("Sub", graph.add("Reshape", positions, _int64(1, 1, -1, 1)), positions))
    window = graph.add("Where", graph.add("Greater", distance, np.int64(64)), np.float32(-1e4), np.float32(0))
    whole, local = (rotations(80_000), ""), (rotations(10_000), window)
    state = norm(graph.look_up("embeddings.tok_embeddings.weight"), "embeddings.norm")
    for number in range(_LAYERS):
        layer, (tables, mask) = f"layers.{number}", local if number % 3 else whole
        given = norm(state, f"{layer}.attn_norm") if number else state
        joined = graph.linear(given, graph.read(f"{layer}.attn.Wqkv.weight"))
        query, key, value = graph.add_many(3, "Split", joined, axis=-1)
        query, key = (graph.add("RotaryEmbedding", each, row, *tables, domain=_FUSED) for each in (query, key))
        attended = graph.add("MultiHeadAttention", query, key, value, "", "", mask, num_heads=_HEADS, domain=_FUSED)
        if number == _LAYERS - 1:
            state, attended = first_token(state), first_token(attended)
        state = graph.add("Add", state, graph.linear(attended, graph.read(f"{layer}.attn.Wo.weight")))
        joined = graph.linear(norm(state, f"{layer}.mlp_norm"), graph.read(f"{layer}.mlp.Wi.weight"))
        inner, gate = graph.add_many(2, "Split", joined, axis=-1)
        gated = graph.add("Mul", graph.add("Gelu", inner, domain=_FUSED), gate)
        # A few tokens have huge values here. Under one scale for the whole text, the others would round to zero.
        peak = graph.add("Add", graph.add("ReduceMax", graph.add("Abs", gated), axes=[-1]), np.float32(1e-6))
        output = graph.linear(graph.add("Div", gated, peak), graph.read(f"{layer}.mlp.Wo.weight"))
        state = graph.add("Add", state, graph.add("Mul", output, peak))
    return graph.add("Gather", norm(state, "final_norm"), np.int64(0), axis=1)


def _bert(graph: _Graph, tokens: int) -> str:
    """The mean of the tokens is the result."""

    def norm(value: str, skip: str, name: str) -> str:
        scale, bias = (graph.read(f"{name}.LayerNorm.{each}") for each in ("weight", "bias"))
        return graph.add("LayerNormalization", graph.add("Add", value, skip), scale, bias, epsilon=1e-12)

    def linear(value: str, name: str) -> str:
        return graph.linear(value, graph.read(f"{name}.weight"), graph.read(f"{name}.bias"))

    table = graph.read("embeddings.position_embeddings.weight")[:tokens]
    table += graph.read("embeddings.token_type_embeddings.weight")[0]
    words = graph.look_up("embeddings.word_embeddings.weight")
    state = norm(words, graph.add("Gather", table, graph.positions()), "embeddings")
    for layer in (f"encoder.layer.{number}" for number in range(_LAYERS)):
        parts = [linear(state, f"{layer}.attention.self.{each}") for each in ("query", "key", "value")]
        attended = graph.add("MultiHeadAttention", *parts, num_heads=_HEADS, domain=_FUSED)
        state = norm(linear(attended, f"{layer}.attention.output.dense"), state, f"{layer}.attention.output")
        inner = graph.add("Gelu", linear(state, f"{layer}.intermediate.dense"), domain=_FUSED)
        state = norm(linear(inner, f"{layer}.output.dense"), state, f"{layer}.output")
    return graph.add("ReduceMean", state, axes=[1], keepdims=0)


def _int64(*numbers: int) -> Any:
    return np.array(numbers, np.int64)


_ARCHITECTURES: dict[str, Callable[[_Graph, int], str]] = {"modernbert": _modernbert, "bert": _bert}


def convert(model: Model, safetensors: Path, target: Path) -> None:
    """Write *model*, whose published weights are the file *safetensors*, to the ONNX file *target*."""
    with safe_open(safetensors, "numpy") as weights:
        graph = _Graph(weights)
        result = _ARCHITECTURES[model.architecture](graph, model.tokens)
    inputs = [helper.make_tensor_value_info("input_ids", TensorProto.INT64, [1, "tokens"])]
    outputs = [helper.make_tensor_value_info(result, TensorProto.FLOAT, [1, DIMENSIONS])]
    whole = helper.make_graph(graph.nodes, model.name, inputs, outputs, graph.constants)
    operators = [helper.make_opsetid("", 17), helper.make_opsetid(_FUSED, 1)]
    onnx.save(helper.make_model(whole, opset_imports=operators, ir_version=8), target)
