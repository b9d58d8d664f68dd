"""The workloads under JAX's `jit`, as a worker of `cargo xtask bench`.

usage: jax_worker.py WORKLOAD TENSORS-FILE. Without arguments, the workloads are listed.
"""

import os
import sys
from collections import deque
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax_models import WORKLOADS
from protocol import read_arrays, serve


def train(name: str, file: Path) -> None:
    # XLA has no setting for its threads, but makes one for each core that it may use.
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: int(os.environ["OMP_NUM_THREADS"])])
    arrays = read_arrays(file)
    trained = [jnp.array(values) for values, role in arrays if role == "trained"]
    # The data are arguments too, so that XLA cannot fold them.
    given = [jnp.array(values, int if role == "indices" else float) for values, role in arrays if role != "trained"]

    def loss(trained: list[Array], given: list[Array]) -> Array:
        weights, data = iter(trained), iter(given)
        return WORKLOADS[name](deque(next(weights if role == "trained" else data) for _, role in arrays))

    compiled = jax.jit(jax.value_and_grad(loss))

    def step() -> list[Array]:
        return list(jax.block_until_ready(jax.tree.leaves(compiled(trained, given))))

    serve(step, lambda: map(np.asarray, step()), {})


def main() -> None:
    match sys.argv[1:]:
        case []:
            print(*WORKLOADS, sep="\n")
        case [name, file] if name in WORKLOADS:
            train(name, Path(file))
        case _:
            sys.exit(__doc__)


if __name__ == "__main__":
    main()
