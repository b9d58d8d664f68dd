"""What `finetune` does, in PyTorch: its batches, its adapters and its loss."""

from pathlib import Path

import torch
import transformers

SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"

TEXT = Path(__file__).parent.parent / "data" / "joseph.txt"


def opening_windows(model: str, batch_size: int, sequence_length: int) -> torch.Tensor:
    """The start of the default text. A window has one token more than the model reads: the last target."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(model)
    count = batch_size * (sequence_length + 1)
    tokens = tokenizer(TEXT.read_text(encoding="utf-8"), truncation=True, max_length=count).input_ids
    return torch.tensor(tokens).reshape(batch_size, -1)


def wave(rows: int, columns: int) -> torch.Tensor:
    """Small, unequal entries that the tests can make too. An adapter of zeros would hide half of the gradients."""
    return 0.02 * torch.arange(1, rows * columns + 1, dtype=torch.float64).sin().reshape(rows, columns)


def add_adapter(layer: torch.nn.Linear, rank: int) -> None:
    dtype = torch.promote_types(layer.weight.dtype, torch.float32)
    layer.down = torch.nn.Parameter(wave(layer.in_features, rank).to(dtype))
    layer.up = torch.nn.Parameter(wave(rank, layer.out_features).to(dtype))
    layer.register_forward_hook(lambda own, inputs, y: y + (inputs[0].to(dtype) @ own.down @ own.up).to(y.dtype))


def add_adapters(llama: torch.nn.Module, rank: int) -> None:
    """Freezes a Llama, and adapts the input projections of its attention."""
    llama.requires_grad_(False)
    for name, layer in llama.named_modules():
        if name.endswith(("q_proj", "k_proj", "v_proj")):
            add_adapter(layer, rank)


def loss_of(model: torch.nn.Module, windows: torch.Tensor) -> torch.Tensor:
    logits = model(windows[:, :-1], use_cache=False).logits
    logits = logits.to(torch.promote_types(logits.dtype, torch.float32))
    return torch.nn.functional.cross_entropy(logits.flatten(0, 1), windows[:, 1:].flatten())
