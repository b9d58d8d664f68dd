"""The workloads on eager PyTorch, as a worker of `cargo xtask bench`.

usage: worker.py WORKLOAD TENSORS-FILE. Without arguments, the workloads are listed.
`benches/harness/src/serve.rs` describes the requests.
"""

import json
import math
import sys
import time
from collections.abc import Sequence
from itertools import accumulate
from pathlib import Path

import torch
from models import WORKLOADS
from supply import Supply
from torch import Tensor
from torch.profiler import ProfilerActivity, profile

# Short steps are timed in bursts of about this many seconds.
BURST = 0.02


class Trainer:
    def __init__(self, name: str, file: Path) -> None:
        self.supply = Supply(file)
        self.loss = WORKLOADS[name](self.supply)
        self.count = 1

    def step(self) -> tuple[Tensor, Sequence[Tensor]]:
        loss, leaves = self.loss(), self.supply.leaves
        gradients = torch.autograd.grad(loss, leaves) if leaves else ()
        loss.item()
        return loss, gradients

    def time(self) -> dict[str, float]:
        cpu, wall = time.process_time(), time.perf_counter()
        for _ in range(self.count):
            self.step()
        cpu, wall = (time.process_time() - cpu) / self.count, (time.perf_counter() - wall) / self.count
        self.count = min(math.ceil(BURST / wall), 100 * self.count)
        return {"cpu": cpu, "wall": wall}

    def memory(self) -> dict[str, int]:
        """The profiler sees the storage of tensors, but not the nodes of the graph."""
        self.step()
        with profile(activities=[ProfilerActivity.CPU], profile_memory=True) as trace:
            self.step()
        changes = [event for event in trace.profiler.kineto_results.events() if event.name() == "[memory]"]
        changes.sort(key=lambda event: event.start_ns())
        return {"peak": max(accumulate(event.nbytes() for event in changes))}

    def answer(self, request: str) -> object:
        match request.split(" ", 1):
            case ["time"]:
                return self.time()
            case ["memory"]:
                return self.memory()
            case ["results", file]:
                self.supply.write_results(Path(file), *self.step())
                return None
        sys.exit(f"`{request}` is none of time, memory and results FILE")


def main() -> None:
    match sys.argv[1:]:
        case []:
            print(*WORKLOADS, sep="\n")
        case [name, file] if name in WORKLOADS:
            trainer = Trainer(name, Path(file))
            for request in sys.stdin:
                print(json.dumps(trainer.answer(request.rstrip("\n"))), flush=True)
        case _:
            sys.exit(__doc__)


if __name__ == "__main__":
    main()
