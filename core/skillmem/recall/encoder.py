"""Run a sentence model in onnxruntime. Importing this module costs more than the rest of a hook."""

from __future__ import annotations

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeAlias

# Turn off telemetry. onnxruntime reads this as it loads.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

import numpy as np
import onnxruntime
from tokenizers import Tokenizer

from skillmem.text import replace_surrogates

Vector: TypeAlias = "np.ndarray[Any, np.dtype[np.float32]]"
#: No token is this long on average, so nothing that a model would read is cut.
_MAX_CHARS_PER_TOKEN = 12


class Encoder:
    """Turns a text into a vector. Threads may share one."""

    def __init__(self, weights: Path, tokenizer: Path, tokens: int, first_token: bool) -> None:
        """*first_token* says how to pool, where the graph does not: by the first token, or by the mean."""
        self._tokens, self._first_token = tokens, first_token
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # a prompt is too short to gain from more, and idle workers spin
        options.log_severity_level = 4
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
        onnxruntime.disable_telemetry_events()
        with ThreadPoolExecutor(1) as pool:  # load both at once: each is slow, and a hook may be waiting
            reading = pool.submit(_load_tokenizer, tokenizer)
            self._session = onnxruntime.InferenceSession(str(weights), options, providers=["CPUExecutionProvider"])
            self._tokenizer = reading.result()
        self._inputs = [each.name for each in self._session.get_inputs()]

    def encode(self, text: str) -> Vector:
        """Return a unit vector. Texts are not batched: in a quantised model, a batch's other texts would change it."""
        readable = replace_surrogates(text[: self._tokens * _MAX_CHARS_PER_TOKEN])
        ids = list(self._tokenizer.encode(readable).ids)
        if len(ids) > self._tokens:
            ids[self._tokens - 1 : -1] = []
        row = np.array([ids], dtype=np.int64)
        given = {"input_ids": row, "attention_mask": np.ones_like(row), "token_type_ids": np.zeros_like(row)}
        states = self._session.run(None, {name: given[name] for name in self._inputs})[0][0]
        if states.ndim == 2:
            states = states[0] if self._first_token else states.mean(axis=0)
        return unit(states)


def unit(vector: Vector) -> Vector:
    return (vector / (float(np.linalg.norm(vector)) or 1.0)).astype(np.float32)


def _load_tokenizer(path: Path) -> Any:
    """Load the tokenizer with padding and truncation off. tokenizers 1.0 changed how that is done."""
    tokenizer: Any = Tokenizer.from_file(str(path))
    if hasattr(tokenizer, "compile"):
        tokenizer.padding = tokenizer.truncation = None
        return tokenizer.compile()
    tokenizer.no_padding()
    tokenizer.no_truncation()
    return tokenizer
