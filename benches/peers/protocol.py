"""The worker's end of the protocol of `cargo xtask bench`, for peers in Python.

`benches/harness/src/serve.rs` describes the requests, and `arrays.rs` beside it the files.
"""

import json
import math
import sys
import time
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

import numpy as np

# Short steps are timed in bursts of about this many seconds.
BURST = 0.02


def read_arrays(file: Path) -> list[tuple[np.ndarray, str]]:
    """Each input and weight of a Burn model with its role, in the model's order."""
    with file.open("rb") as stream:
        header = json.loads(stream.readline())
        flat = [np.frombuffer(stream.read(4 * math.prod(array["shape"])), np.float32) for array in header]
    return [(values.reshape(array["shape"]), array["role"]) for values, array in zip(flat, header, strict=True)]


def write_results(file: Path, results: Iterable[np.ndarray]) -> None:
    arrays = [result.flatten() for result in results]
    header = json.dumps([{"shape": array.shape, "role": "constant"} for array in arrays])
    file.write_bytes(b"".join([header.encode(), b"\n", *(array.tobytes() for array in arrays)]))


def serve(
    step: Callable[[], object],
    results: Callable[[], Iterable[np.ndarray]],
    others: Mapping[str, Callable[[], object]],
) -> None:
    """Answers `time` from `step`, `results FILE` from `results`, and further requests from `others`."""
    count = 1
    for request in sys.stdin:
        answer: object = None
        match request.rstrip("\n").split(" ", 1):
            case ["time"]:
                cpu, wall = time.process_time(), time.perf_counter()
                for _ in range(count):
                    step()
                cpu, wall = (time.process_time() - cpu) / count, (time.perf_counter() - wall) / count
                answer, count = {"cpu": cpu, "wall": wall}, min(math.ceil(BURST / wall), 100 * count)
            case ["results", file]:
                write_results(Path(file), results())
            case [name] if name in others:
                answer = others[name]()
            case _:
                sys.exit(f"`{request.strip()}` is none of {', '.join(['time', 'results FILE', *others])}")
        print(json.dumps(answer), flush=True)
