"""Writes the fixtures beside it: PyTorch's loss and gradient norms on one batch, without dropout.

Needs `torch` and `transformers`, and downloads the models. Run it from anywhere, without arguments.
"""

import json
from pathlib import Path

import torch
import transformers
from peer import SMOLLM2, add_adapters, loss_of, opening_windows

FORMAT_VERSION = 1

HERE = Path(__file__).parent


def write(fixture: str, name: str, batch_size: int, sequence_length: int, rank: int | None = None) -> None:
    windows = opening_windows(name, batch_size, sequence_length)
    # Double precision leaves the whole tolerance to the program under test.
    model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float64).eval()
    if rank is not None:
        add_adapters(model, rank)
    loss = loss_of(model, windows)
    loss.backward()

    contents = {
        "format_version": FORMAT_VERSION,
        "model": name,
        "made_with": f"torch {torch.__version__}, transformers {transformers.__version__}",
        "sequence_length": sequence_length,
        "rank": rank,
        "tokens": windows.flatten().tolist(),
        "loss": loss.item(),
        "gradient_norms": {
            key: value.grad.norm().item() for key, value in model.named_parameters() if value.requires_grad
        },
    }
    (HERE / f"{fixture}.json").write_text(json.dumps(contents, indent=1) + "\n", encoding="utf-8")


def main() -> None:
    write("distilgpt2", "distilbert/distilgpt2", batch_size=2, sequence_length=32)
    write("smollm2", SMOLLM2, batch_size=2, sequence_length=32)
    write("smollm2_lora", SMOLLM2, batch_size=1, sequence_length=1024, rank=8)


if __name__ == "__main__":
    main()
