"""Writes first_step.json: PyTorch's loss and gradient norms for distilgpt2 on one batch, without dropout.

Needs `torch` and `transformers`, and downloads the model. Run it from anywhere, without arguments.
"""

import json
from pathlib import Path

import torch
import transformers

FORMAT_VERSION = 1
MODEL = "distilbert/distilgpt2"
BATCH_SIZE = 2
SEQUENCE_LENGTH = 32

HERE = Path(__file__).parent


def opening_windows() -> torch.Tensor:
    """The start of the default text. A window has one token more than the model reads: the last target."""
    text = (HERE.parent / "data" / "joseph.txt").read_text(encoding="utf-8")
    count = BATCH_SIZE * (SEQUENCE_LENGTH + 1)
    tokens = transformers.AutoTokenizer.from_pretrained(MODEL)(text, truncation=True, max_length=count).input_ids
    return torch.tensor(tokens).reshape(BATCH_SIZE, -1)


def main() -> None:
    windows = opening_windows()
    # Double precision leaves the whole tolerance to the program under test.
    model = transformers.GPT2LMHeadModel.from_pretrained(MODEL).double().eval()
    logits = model(windows[:, :-1]).logits
    loss = torch.nn.functional.cross_entropy(logits.flatten(0, 1), windows[:, 1:].flatten())
    loss.backward()

    fixture = {
        "format_version": FORMAT_VERSION,
        "model": MODEL,
        "made_with": f"torch {torch.__version__}, transformers {transformers.__version__}",
        "sequence_length": SEQUENCE_LENGTH,
        "tokens": windows.flatten().tolist(),
        "loss": loss.item(),
        "gradient_norms": {name: parameter.grad.norm().item() for name, parameter in model.named_parameters()},
    }
    (HERE / "first_step.json").write_text(json.dumps(fixture, indent=1) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
