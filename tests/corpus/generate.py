"""Writes a corpus: `python generate.py SEED FILE`. Needs PyTorch. See README.md.

The modules in `families/` draw programs; this file differentiates them and keeps those that are fair to ask.
"""

import json
import math
import random
import sys
from collections.abc import Callable, Sequence

import families
import torch
from draws import Domain, Unfit
from programs import Program
from reference import OPS, Json
from registry import FAMILIES
from torch import Tensor

ATTEMPTS = 300

Quantities = dict[str, list[Tensor]]


def forward(program: Program, xs: list[Tensor]) -> Tensor:
    env = {leaf.name: x for leaf, x in zip(program.leaves, xs, strict=True)}
    for step in program.steps:
        out = OPS[step["op"]](*(env.get(a) for a in step["args"]), **step["attrs"])
        env.update(zip(step["out"], out if isinstance(out, list) else [out], strict=True))
    return env[program.steps[-1]["out"][0]]


def grad(loss: Tensor, xs: list[Tensor]) -> list[Tensor]:
    """Zeros where `loss` does not depend on an `x`."""
    gs = torch.autograd.grad(loss, xs, create_graph=True, allow_unused=True) if loss.requires_grad else [None] * len(xs)
    return [torch.zeros_like(x) if g is None else g for g, x in zip(gs, xs, strict=True)]


def dot(xs: list[Tensor], ys: list[Tensor]) -> Tensor:
    return sum((x * y).sum() for x, y in zip(xs, ys, strict=True))


def derivatives(
    program: Program, values: list[Tensor], cotangent: Tensor, vs: list[Tensor], higher: bool = True
) -> Quantities:
    """Every expected quantity, each as a list of tensors. `slope` is the gradient that `hvp` differentiates."""
    xs = [x.clone().requires_grad_(leaf.tracked) for leaf, x in zip(program.leaves, values, strict=True)]
    tracked = [x for x in xs if x.requires_grad]
    y = forward(program, xs)
    u = cotangent.clone().requires_grad_()
    out = {"output": [y], "grad": grad((u * y).sum(), tracked)}
    out["slope"] = grad((cotangent * (y + y * y / 2)).sum(), tracked)
    out["jvp"] = grad(dot(out["grad"], vs), [u])
    if out["jvp"][0].isnan().any():  # Transposing the gradient fails at 0^0; go row by row.
        out["jvp"] = [torch.stack([dot(grad(entry, tracked), vs) for entry in y.flatten()]).reshape(y.shape)]
    if higher:
        out["hvp"] = grad(dot(out["slope"], vs), tracked)
    return {key: [t.detach().double() for t in ts] for key, ts in out.items()}


def close(got: list[Tensor], want: list[Tensor], slack: float) -> bool:
    """The judge's tolerance, times `slack`. False for NaN and infinity."""

    def one(g: Tensor, w: Tensor) -> bool:
        floor = 2e-5 * (1 + w.abs().max()) if w.numel() else 0
        return bool(w.isfinite().all() and ((g - w).abs() <= slack * (floor + 1e-4 * w.abs())).all())

    return all(map(one, got, want))


def require(condition: object, why: str) -> None:
    if not condition:
        raise Unfit(why)


def vet(program: Program, values: list[Tensor], cotangent: Tensor, vs: list[Tensor], want: Quantities) -> None:
    """Refuses a case that float32 cannot meet, that lies by a kink, or that finite differences contradict."""
    single = derivatives(
        program, [x.float() for x in values], cotangent.float(), [v.float() for v in vs], "hvp" in want
    )
    for key in want:
        require(close(single[key], want[key], 0.1 * program.slack), f"{key} is ill-conditioned or not finite")
    if not program.smooth:
        return

    def moved(directions: Sequence[Tensor | int], h: float) -> Quantities:
        return derivatives(
            program, [x + h * d for x, d in zip(values, directions, strict=True)], cotangent, vs, higher=False
        )

    noise = [draw(x.shape, lambda: random.gauss(0, 1)) for x in values]
    for h in (2e-5, -2e-5):
        near = moved(noise, h)
        require(close(near["output"], want["output"], 100) and close(near["grad"], want["grad"], 100), "by a kink")
    if program.detaches:
        return
    remaining = iter(vs)
    along = [next(remaining) if leaf.tracked else 0 for leaf in program.leaves]
    up, down = moved(along, 1e-6), moved(along, -1e-6)
    slopes = {key: [(a - b) / 2e-6 for a, b in zip(up[key], down[key], strict=True)] for key in up}
    require(close([dot(slopes["output"], [cotangent])], [dot(want["grad"], vs)], 0.1), "differences contradict grad")
    require(close(slopes["output"], want["jvp"], 0.1), "differences contradict jvp")
    if "hvp" in want:
        require(close(slopes["slope"], want["hvp"], 0.1), "differences contradict hvp")


def draw(shape: Sequence[int], one: Domain) -> Tensor:
    return torch.tensor([one() for _ in range(math.prod(shape))], dtype=torch.float64).reshape(shape)


def weights(shape: Sequence[int]) -> Tensor:
    return draw(shape, lambda: random.choice([-1, 1]) * random.randint(2, 15) / 10)


def numbers(tensor: Tensor) -> list[float | str]:
    """Six significant digits, which is exact for every input."""
    rounded = (float(f"{x:.6g}") for x in tensor.flatten().tolist())
    return [str(x) if math.isinf(x) else int(x) if x.is_integer() and abs(x) < 1e6 else x for x in rounded]


def solve(name: str, program: Program) -> Json:
    values = [leaf.value.float().double() for leaf in program.leaves]
    require(any(leaf.tracked for leaf in program.leaves), "nothing is tracked")
    y = forward(program, values)
    require(y.isfinite().all(), "the output is not finite")  # PyTorch's backward may crash on such a max pool.
    cotangent = weights(y.shape)
    vs = [weights(leaf.shape) for leaf in program.leaves if leaf.tracked]
    # Whether `detach` also stops the outer derivative of a nested backend is a convention.
    higher = program.higher and (not program.detaches or "convention" in program.tags)
    want = derivatives(program, values, cotangent, vs, higher)
    vet(program, values, cotangent, vs, want)

    columns: Quantities = {"v": vs} | {key: want[key] for key in ("grad", "hvp") if key in want}
    rows = zip(*columns.values(), strict=True)
    inputs: list[Json] = [
        {"name": leaf.name, "shape": leaf.shape, "values": numbers(leaf.value)}
        | (dict(zip(columns, map(numbers, next(rows)), strict=True)) if leaf.tracked else {})
        for leaf in program.leaves
    ]
    output: Json = {
        "shape": list(cotangent.shape),
        "values": numbers(want["output"][0]),
        "cotangent": numbers(cotangent),
    }
    output["jvp"] = numbers(want["jvp"][0])
    steps = [{key: value for key, value in step.items() if value} for step in program.steps]
    case: Json = {"name": name, "tags": program.tags} | ({"slack": program.slack} if program.slack != 1 else {})
    return case | {"inputs": inputs, "steps": steps, "output": output}


def generate(seed: str, name: str, build: Callable[[], Program]) -> Json:
    """Each case has a stream of its own, so a new family leaves the other cases as they were."""
    random.seed(f"{seed}/{name}")
    for _ in range(ATTEMPTS):
        try:
            return solve(name, build())
        except Unfit as unfit:
            why = unfit
    raise SystemExit(f"{name}: no fit case in {ATTEMPTS} attempts, the last because: {why}")


def main() -> None:
    if len(sys.argv) != 3:
        raise SystemExit(__doc__)
    seed, path = sys.argv[1:]
    torch.set_num_threads(1)
    families.register_all()
    cases = [
        generate(seed, f"{family}#{i}", build) for family, builds in FAMILIES.items() for i, build in enumerate(builds)
    ]
    unused = set(OPS) - {step["op"] for case in cases for step in case["steps"]}
    assert not unused, f"no case uses {unused}"
    with open(path, "w") as file:
        file.writelines(json.dumps(case, separators=(",", ":"), allow_nan=False) + "\n" for case in cases)
        print(f"{len(cases)} cases, {len(FAMILIES)} families, {len(OPS)} ops, {file.tell()} bytes")


if __name__ == "__main__":
    main()
