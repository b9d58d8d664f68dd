"""Times PyTorch's LoRA steps on SmolLM2, with a checkpoint for each layer, and prints the peak of the process.

Needs `torch` and `transformers`, on Linux. Its argument is the type of the frozen weights: float32 or bfloat16.
"""

import resource
import sys
import time

import torch
import transformers
from peer import SMOLLM2, add_adapters, loss_of, opening_windows

STEPS = 4


def main(dtype: str) -> None:
    windows = opening_windows(SMOLLM2, batch_size=1, sequence_length=1024)
    model = transformers.AutoModelForCausalLM.from_pretrained(SMOLLM2, dtype=getattr(torch, dtype)).train()
    model.gradient_checkpointing_enable({"use_reentrant": False})
    add_adapters(model, rank=8)
    optimizer = torch.optim.Adam([value for value in model.parameters() if value.requires_grad], lr=2e-3)
    for step in range(1, STEPS + 1):
        started = time.perf_counter()
        loss = loss_of(model, windows)
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        print(f"step {step}/{STEPS}  loss {loss.item():.6f}  {time.perf_counter() - started:.1f} s")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"peak memory of the process: {peak:.1f} MiB, on {torch.get_num_threads()} threads")


if __name__ == "__main__":
    main(*sys.argv[1:])
