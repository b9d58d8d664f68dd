"""Random shapes, values and attributes. All of them come from the stream of the `random` module."""

import math
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from random import choice, randint
from typing import Any, NamedTuple, TypeVar

import torch
from reference import Json
from torch import Tensor

T = TypeVar("T")
Shape = list[int]
Domain = Callable[[], Any]

INF = math.inf


class Unfit(Exception):
    """This draw makes no fair case; draw again."""


def coin(p: float = 0.5) -> bool:
    return random.random() < p


def uniform(low: float, high: float) -> Domain:
    return lambda: round(random.uniform(low, high), 2)


def signed(domain: Domain) -> Domain:
    return lambda: choice([-1, 1]) * domain()


def among(*values: Any) -> Domain:
    return lambda: choice(values)


def mixed(a: Domain, b: Domain, p: float = 0.35) -> Domain:
    return lambda: a() if coin(p) else b()


ANY, WIDE, POSITIVE, UNIT = uniform(-2, 2), uniform(-4.5, 4.5), uniform(0.3, 2.5), uniform(-0.9, 0.9)
NONZERO, ABOVE_ONE, SMALL = signed(uniform(0.4, 2)), uniform(1.2, 3), uniform(-1, 1)


@dataclass
class Arg:
    """A float argument that is yet to be drawn."""

    shape: Shape
    domain: Domain = ANY

    def draw(self) -> Tensor:
        return torch.tensor([self.domain() for _ in range(math.prod(self.shape))], dtype=torch.float64).reshape(
            self.shape
        )


def shape(ranks: tuple[int, int] = (1, 4), most: int = 16) -> Shape:
    while True:
        s = [choice([1, 2, 2, 3, 3, 4, 5]) for _ in range(randint(*ranks))]
        if 4 <= math.prod(s) <= most:
            return s


def axis(s: Shape, least: int = 1) -> int:
    """Mostly one that is longer than 1."""
    fit = [d for d, n in enumerate(s) if n >= least]
    if not fit:
        raise Unfit("no axis is long enough")
    return random.choices(fit, [1 if s[d] == 1 else 5 for d in fit])[0]


def resized(s: list[Any], dim: int, n: Any) -> list[Any]:
    return s[:dim] + [n] + s[dim + 1 :]


def squashed(s: Shape, p: float = 0.35) -> Shape:
    return [1 if coin(p) else n for n in s]


def partner(s: Shape) -> Shape:
    """A shape that broadcasts with `s`, either way."""
    return s if coin(0.3) else [choice([1, 2, 3]) if n == 1 else m for n, m in zip(s, squashed(s), strict=True)]


def constant(s: Shape, one: Domain) -> Json:
    return {"shape": s, "values": [int(one()) for _ in range(math.prod(s))]}


def indices(s: Shape, n: int) -> Json:
    return constant(s, lambda: random.randrange(n))


def several(n: int, *options: int) -> list[int]:
    return [choice(options) for _ in range(n)]


def maybe(arg: Arg) -> Arg | None:
    return arg if coin(0.7) else None


def ranges(s: Shape) -> list[list[int | None]]:
    def one(n: int) -> list[int | None]:
        start = randint(0, (n - 1) // 2)
        end = randint(max(start + 1, n - 1), n)
        return [
            start - n if coin(0.15) else start,
            None if end == n and coin() else end,
            choice([1, 1, 1, 2, 3, -1, -2]),
        ]

    return [one(n) for n in s]


Args = Sequence[Arg | None]
Draw = tuple[Args, Json]


class Call(NamedTuple):
    op: str
    args: Args
    attrs: Json


def leading(args: Args) -> Arg:
    """The first argument, which no op leaves out."""
    assert args[0] is not None
    return args[0]


def each(args: Args, convert: Callable[[Arg], T]) -> list[T | None]:
    """Converts the arguments that are present."""
    return [None if arg is None else convert(arg) for arg in args]
