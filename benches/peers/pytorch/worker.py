"""The workloads on PyTorch, as a worker of `cargo xtask bench`.

usage: worker.py [--compile] WORKLOAD TENSORS-FILE. Without a workload, they are listed.
       worker.py --describe prints the version, and the operations a second of its fastest product.
"""

import ctypes
import json
import os
import sys
import time
import timeit
from collections.abc import Sequence
from itertools import accumulate
from pathlib import Path

import torch
from models import COMPILED, OPTIMIZED, WORKLOADS
from protocol import serve
from supply import Supply
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.profiler import ProfilerActivity, profile
from torch.utils.flop_counter import FlopCounterMode

# As in `benches/workloads/src/optimizing.rs`.
LEARNING_RATE = 1e-9


class Trainer:
    def __init__(self, name: str, file: Path) -> None:
        self.supply = Supply(file)
        self.loss = WORKLOADS[name](self.supply)
        self.optimizer = torch.optim.AdamW(self.supply.leaves, LEARNING_RATE, fused=True) if name in OPTIMIZED else None

    def compile(self) -> None:
        # With conda-forge's build, the probe for vector instructions fails, and scalar code is emitted without a word.
        for sleef in Path(sys.prefix).glob("lib/libsleef.so*"):
            ctypes.CDLL(str(sleef), ctypes.RTLD_GLOBAL)
            os.environ["TORCHINDUCTOR_VEC_ISA_OK"] = "1"
        self.loss = torch.compile(self.loss)

    def step(self) -> tuple[Tensor, Sequence[Tensor]]:
        loss, leaves = self.loss(), self.supply.leaves
        gradients = torch.autograd.grad(loss, leaves) if leaves else ()
        if self.optimizer:
            for leaf, gradient in zip(leaves, gradients, strict=True):
                leaf.grad = gradient.contiguous()
            self.optimizer.step()
            self.optimizer.zero_grad()
        loss.item()
        return loss, gradients

    def memory(self) -> dict[str, int]:
        """The profiler sees the storage of tensors, but not the nodes of the graph."""
        self.step()
        with profile(activities=[ProfilerActivity.CPU], profile_memory=True) as trace:
            self.step()
        changes = [event for event in trace.profiler.kineto_results.events() if event.name() == "[memory]"]
        changes.sort(key=lambda event: event.start_ns())
        return {"peak": max(accumulate(event.nbytes() for event in changes))}

    def flops(self) -> int:
        """Those of the products and convolutions. The counter does not know the fused attention and LSTM."""
        counter = FlopCounterMode(display=False)
        with sdpa_kernel(SDPBackend.MATH), torch.backends.mkldnn.flags(enabled=False), counter:
            loss = self.loss()
            if self.supply.leaves:
                loss.backward()
        for leaf in self.supply.leaves:
            leaf.grad = None
        return int(counter.get_total_flops())


def rate(rows: int, terms: int, columns: int) -> float:
    a, b, product = torch.rand(rows, terms), torch.rand(terms, columns), torch.empty(rows, columns)
    seconds = min(timeit.repeat(lambda: torch.mm(a, b, out=product), timer=time.process_time, repeat=20, number=1))
    return 2 * rows * terms * columns / seconds


def main() -> None:
    arguments = [argument for argument in sys.argv[1:] if argument != "--compile"]
    compiles = "--compile" in sys.argv
    match arguments:
        case []:
            print(*(COMPILED if compiles else WORKLOADS), sep="\n")
        case ["--describe"]:
            torch.set_num_threads(1)
            blas = "MKL" if torch.backends.mkl.is_available() else "OpenBLAS"
            best = max(rate(*size) for size in [(1024, 1024, 1024), (1024, 128, 512), (2048, 256, 1024)])
            print(json.dumps({"version": f"{torch.__version__} on {blas}", "rate": best}))
        case [name, file] if name in WORKLOADS:
            trainer = Trainer(name, Path(file))
            if compiles:
                trainer.compile()
            others = {"memory": trainer.memory, "flops": trainer.flops}
            serve(trainer.step, lambda: trainer.supply.results(*trainer.step()), others)
        case _:
            sys.exit(__doc__)


if __name__ == "__main__":
    main()
