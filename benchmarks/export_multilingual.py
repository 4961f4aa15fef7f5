"""Export the multilingual model's weights to ONNX, for a hub mirror that lacks the publisher's own file.

Run it as a script, in an environment of its own with torch, transformers, onnx and onnxruntime:

    python benchmarks/export_multilingual.py build/bench/multilingual
"""

import shutil
import sys
from pathlib import Path

import torch
from huggingface_hub import hf_hub_download
from onnxruntime.quantization import QuantType, quantize_dynamic
from transformers import AutoModel

REPOSITORY = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
INPUTS = ["input_ids", "attention_mask", "token_type_ids"]


class TokenStates(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.model = AutoModel.from_pretrained(REPOSITORY, attn_implementation="eager")

    def forward(self, ids: torch.Tensor, mask: torch.Tensor, types: torch.Tensor) -> torch.Tensor:
        return self.model(input_ids=ids, attention_mask=mask, token_type_ids=types).last_hidden_state


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    ids = torch.ones((2, 8), dtype=torch.int64)
    mask = torch.tril(ids, diagonal=6)  # with padding, so that the trace keeps the masking
    torch.onnx.export(
        TokenStates().eval(),
        (ids, mask, torch.zeros_like(ids)),
        folder / "float.onnx",
        input_names=INPUTS,
        output_names=["last_hidden_state"],
        dynamic_axes={name: {0: "batch", 1: "tokens"} for name in (*INPUTS, "last_hidden_state")},
        opset_version=17,
        dynamo=False,
    )
    quantize_dynamic(
        folder / "float.onnx", folder / "model.onnx", weight_type=QuantType.QInt8, per_channel=True, reduce_range=True
    )
    (folder / "float.onnx").unlink()
    for name in ("tokenizer.json", "config.json", "tokenizer_config.json", "special_tokens_map.json"):
        shutil.copyfile(hf_hub_download(REPOSITORY, name), folder / name)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
