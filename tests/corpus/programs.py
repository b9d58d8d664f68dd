"""A program of ops, and the ways to build one around a single call."""

from collections.abc import Sequence
from dataclasses import dataclass
from random import choice
from typing import Any

import torch
from draws import Arg, Call, Shape, Unfit, axis, coin, each, leading, resized
from reference import OPS, Json
from torch import Tensor


@dataclass
class Value:
    name: str
    value: Tensor
    tracked: bool = False

    @property
    def shape(self) -> Shape:
        return list(self.value.shape)


class Program:
    def __init__(self, *tags: str) -> None:
        self.leaves: list[Value] = []
        self.steps: list[Json] = []
        self.tags = list(tags)
        self.slack = 1
        self.smooth = "convention" not in tags  # Differentiable all around the inputs.
        self.higher = True  # The HVP exists.
        self.detaches = False

    def leaf(self, value: Any, tracked: bool = True) -> Value:
        value = value.draw() if isinstance(value, Arg) else torch.as_tensor(value, dtype=torch.float64)
        self.leaves.append(Value(f"x{len(self.leaves)}", value, tracked))
        return self.leaves[-1]

    def op(self, op: str, *args: Value | None, **attrs: Any) -> Any:
        try:
            out = OPS[op](*(a and a.value for a in args), **attrs)
        except RuntimeError as error:
            raise Unfit(f"PyTorch refuses {op}: {error}") from error
        count = sum(len(step["out"]) for step in self.steps)
        values = [Value(f"t{count + i}", t) for i, t in enumerate(out if isinstance(out, list) else [out])]
        self.steps.append(
            {"op": op, "args": [a and a.name for a in args], "out": [v.name for v in values], "attrs": attrs}
        )
        self.detaches |= op == "detach"
        return values if isinstance(out, list) else values[0]

    def apply(self, call: Call, args: Sequence[Value | None]) -> Value:
        """Of several results, some are joined into one and the rest left unused."""
        out = self.op(call.op, *args, **call.attrs)
        if not isinstance(out, list):
            return out
        flat = [self.op("reshape", v, shape=[v.value.numel()]) for v in out if coin(0.75)] or [self.op("neg", out[-1])]
        return flat[0] if len(flat) == 1 else self.op("cat", *flat, dim=0)


# Ways to embed one call in a program.


def plain(call: Call, tag: str = "plain") -> Program:
    p = Program(tag)
    p.apply(call, each(call.args, p.leaf))
    return p


def solo(call: Call, index: int) -> Program:
    """Only one argument is tracked. A unary op is also applied to an untracked tensor."""
    p = Program("untracked")
    if len(call.args) == 1:
        p.op("mul", *(p.op("sin", first(p.op(call.op, p.leaf(call.args[0], t), **call.attrs))) for t in (False, True)))
    else:
        p.apply(call, [None if a is None else p.leaf(a, i == index) for i, a in enumerate(call.args)])
    return p


def first(out: Value | list[Value]) -> Value:
    return out[0] if isinstance(out, list) else out


def twice(call: Call) -> Program:
    """Called twice on the same intermediates, some untracked, which a strategy may recompute."""
    p = Program("twice")
    args = each(call.args, lambda a: p.op("neg", p.leaf(-a.draw(), coin(0.7))))
    a, b = (first(p.op(call.op, *args, **call.attrs)) for _ in range(2))
    p.op("mul", p.op("add_scalar", a, s=0.5) if len(a.shape) < 5 else a, b)
    return p


def alias(call: Call) -> Program:
    """One tensor is every argument that has the shape of the first."""
    p = Program("alias")
    same = [a for a in call.args if a and a.shape == leading(call.args).shape]
    if len(same) < 2:
        raise Unfit("no two arguments have one shape")
    x = p.leaf(choice(same))
    p.apply(call, each(call.args, lambda a: x if a.shape == x.shape else p.leaf(a)))
    return p


def view(call: Call) -> Program:
    """The arguments and the incoming gradient are not contiguous."""
    p = Program("view")

    def strided(arg: Arg) -> Value:
        x, s, how = arg.draw(), arg.shape, choice(["swap", "swap", "flip", "slice", "expand"])
        dim = axis(s)
        if how == "swap" and len(s) > 1:
            other = choice([d for d in range(len(s)) if d != dim])
            return p.op("swap_dims", p.leaf(x.transpose(dim, other)), dim=dim, dim2=other)
        if how == "slice" and len(s) < 5 and x.numel() <= 16:
            wide = p.leaf(Arg(resized(s, dim, 2 * s[dim]), arg.domain))
            return p.op(
                "slice", wide, ranges=resized([[0, None, 1]] * len(s), dim, choice([[1, None, 2], [s[dim], None, 1]]))
            )
        if how == "expand":
            return p.op("expand", p.leaf(x.narrow(dim, 0, 1)), shape=s)
        return p.op("flip", p.leaf(x), axes=[dim])

    y = p.apply(call, each(call.args, strided))
    dim, how = axis(y.shape), choice(["swap", "swap", "flip", "sum"])
    if how == "swap" and len(y.shape) > 1:
        p.op("swap_dims", y, dim=dim, dim2=choice([d for d in range(len(y.shape)) if d != dim]))
    elif how == "sum" and len(y.shape) < 5:
        p.op("sum_dim", y, dim=dim)
    else:
        p.op("flip", y, axes=[dim])
    return p


def double(call: Call) -> Program:
    """The op runs in a dtype that is not the backend's default."""
    p = Program("f64")
    p.op("cast", p.apply(call, each(call.args, lambda a: p.op("cast", p.leaf(a), dtype="f64"))), dtype="f32")
    return p
