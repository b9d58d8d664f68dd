"""`FAMILIES` maps each family to the functions that draw its cases. The rest are ways to add to it."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from random import randint
from typing import Any

from draws import ANY, Arg, Call, Domain, Draw, Shape, axis, partner, shape
from programs import Program, alias, double, plain, solo, twice, view

Way = Callable[[Call], Program]

FAMILIES: defaultdict[str, list[Callable[[], Program]]] = defaultdict(list)
# Ops that take a first argument of any shape, with its least and greatest rank, for the random programs.
GENERIC: dict[str, tuple[Callable[[Shape], Draw], tuple[int, int]]] = {}


def family(name: str, draw: Callable[[], Draw], count: int = 1, arity: int = 1, aliases: bool = False) -> None:
    """`draw()` gives a call's arguments and attributes. The op is the name up to its first dot."""

    def call() -> Call:
        return Call(name.split(".")[0], *draw())

    def build(way: Way) -> Program:
        return way(call())

    ways: list[Way] = [plain] * count
    ways += [partial(solo, index=i) for i in range(arity)]
    ways += [twice, double]
    ways += [view] * (1 + count // 3) + [alias] * aliases
    FAMILIES[name] += [partial(build, way) for way in ways]


def generic(
    names: str,
    draw: Callable[[Shape], Draw],
    count: int = 1,
    ranks: tuple[int, int] = (1, 4),
    least: int = 1,
    **options: Any,
) -> None:
    """`draw(s)` is given the first argument's shape, once the smallest there is."""

    def smallest(op: str) -> Program:
        return plain(Call(op, *draw([1] * (randint(*ranks) - 1) + [least])), "size1")

    for name in names.split():
        family(name, lambda: draw(shape(ranks)), count, **options)
        FAMILIES[name].append(partial(smallest, name.split(".")[0]))
        GENERIC[name] = (draw, ranks)


def unary(names: str, domain: Domain = ANY, count: int = 1, **attrs: Domain) -> None:
    generic(names, lambda s: ([Arg(s, domain)], {key: one() for key, one in attrs.items()}), count)


def binary(names: str, left: Domain = ANY, right: Domain = ANY, count: int = 3, aliases: bool = True) -> None:
    generic(names, lambda s: ([Arg(s, left), Arg(partner(s), right)], {}), count, arity=2, aliases=aliases)


def along(names: str, domain: Domain = ANY, count: int = 2, least: int = 1, **attrs: Domain) -> None:
    def draw(s: Shape) -> Draw:
        return [Arg(s, domain)], {"dim": axis(s, least)} | {key: one() for key, one in attrs.items()}

    generic(names, draw, count, least=least)


def shaped(name: str, count: int = 2, **options: Any) -> Callable[[Callable[[Shape], Draw]], None]:
    return lambda draw: generic(name, draw, count, **options)


def fixed(name: str, count: int = 2, **options: Any) -> Callable[[Callable[[], Draw]], None]:
    return lambda draw: family(name, draw, count, **options)


def edge(
    name: str,
    *args: Any,
    count: int = 1,
    tag: str = "edge",
    smooth: bool = True,
    higher: bool = True,
    tracked: Sequence[int] | None = None,
    **attrs: Any,
) -> None:
    """One call. An argument is an `Arg` or a literal; `tracked` lists those that are, by default all."""

    def build() -> Program:
        p = Program(tag)
        p.smooth, p.higher = p.smooth and smooth, higher
        leaves = [None if a is None else p.leaf(a, tracked is None or i in tracked) for i, a in enumerate(args)]
        p.apply(Call(name.split(".")[0], args, attrs), leaves)
        return p

    FAMILIES[name] += [build] * count


def program(name: str, count: int = 1, tag: str = "edge") -> Callable[[Callable[[Program], None]], None]:
    """Registers a function that adds steps to a new program."""

    def register(steps: Callable[[Program], None]) -> None:
        def build() -> Program:
            p = Program(tag)
            steps(p)
            return p

        FAMILIES[name] += [build] * count

    return register
