"""Writes the first images and labels of each Fashion-MNIST split beside this script, as gzipped IDX files."""

import argparse
import gzip
import math
import struct
from pathlib import Path

KEPT = {"train": 8000, "t10k": 2000}


def first_items(idx: bytes, count: int) -> bytes:
    """Cuts an IDX file of unsigned bytes down to its first `count` items."""
    rank = idx[3]
    available, *item_shape = struct.unpack_from(f">{rank}I", idx, 4)
    if available < count:
        raise ValueError(f"it holds {available} items, and the subset needs {count}")
    end = 4 + 4 * rank + count * math.prod(item_shape)
    return idx[:4] + struct.pack(">I", count) + idx[8:end]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path, help="the directory of the four full, gzipped IDX files")
    source = parser.parse_args().source
    for split, count in KEPT.items():
        for name in (f"{split}-images-idx3-ubyte.gz", f"{split}-labels-idx1-ubyte.gz"):
            try:
                subset = first_items(gzip.decompress((source / name).read_bytes()), count)
            except (OSError, EOFError, ValueError) as error:
                parser.error(f"cannot use {source / name}: {error}")
            # Without a timestamp, every run writes the same bytes.
            Path(__file__).with_name(name).write_bytes(gzip.compress(subset, mtime=0))


if __name__ == "__main__":
    main()
