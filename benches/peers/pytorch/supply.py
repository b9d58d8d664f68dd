"""The inputs and weights of a Burn model, handed out in its order.

`benches/harness/src/arrays.rs` describes the files.
"""

import json
import math
from collections import deque
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

Block = TypeVar("Block")


class Supply:
    def __init__(self, file: Path) -> None:
        self.leaves: list[Tensor] = []
        self._transposed: list[bool] = []
        self._waiting: deque[tuple[Tensor, str]] = deque()
        with file.open("rb") as stream:
            for array in json.loads(stream.readline()):
                values = np.frombuffer(stream.read(4 * math.prod(array["shape"])), np.float32)
                self._waiting.append((torch.tensor(values).view(array["shape"]), array["role"]))

    def take(self, transposed: bool = False) -> Tensor:
        """The next tensor. PyTorch stores the weight of a linear layer transposed."""
        tensor, role = self._waiting.popleft()
        if transposed:
            tensor = tensor.T.contiguous()
        if role == "trained":
            self.leaves.append(tensor.requires_grad_())
            self._transposed.append(transposed)
        return tensor.long() if role == "indices" else tensor

    def take_many(self, count: int) -> list[Tensor]:
        return [self.take() for _ in range(count)]

    def blocks(self, build: Callable[["Supply"], Block], reserved: int) -> list[Block]:
        """Builds blocks until only `reserved` tensors are left."""
        blocks = []
        while len(self._waiting) > reserved:
            blocks.append(build(self))
        return blocks

    def write_results(self, file: Path, loss: Tensor, gradients: Sequence[Tensor]) -> None:
        """Writes the loss, and the gradients of the leaves in Burn's layout."""
        restored = [
            each.T if transposed else each for each, transposed in zip(gradients, self._transposed, strict=True)
        ]
        arrays = [result.detach().flatten().numpy() for result in [loss, *restored]]
        header = json.dumps([{"shape": array.shape, "role": "constant"} for array in arrays])
        file.write_bytes(b"".join([header.encode(), b"\n", *(array.tobytes() for array in arrays)]))
