"""The inputs and weights of a Burn model, handed out in its order."""

from collections import deque
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

import numpy as np
import torch
from protocol import read_arrays
from torch import Tensor

Block = TypeVar("Block")


class Supply:
    def __init__(self, file: Path) -> None:
        self.leaves: list[Tensor] = []
        self._transposed: list[bool] = []
        self._waiting = deque((torch.tensor(values), role) for values, role in read_arrays(file))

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

    def results(self, loss: Tensor, gradients: Sequence[Tensor]) -> list[np.ndarray]:
        """The loss, and the gradients of the leaves in Burn's layout."""
        restored = [
            each.T if transposed else each for each, transposed in zip(gradients, self._transposed, strict=True)
        ]
        return [result.detach().numpy() for result in [loss, *restored]]
