"""Layout and indexing."""

import itertools
import math
import random
from functools import partial
from random import choice, randint

import torch
from draws import (
    ANY,
    Arg,
    Domain,
    Draw,
    Shape,
    among,
    axis,
    coin,
    constant,
    indices,
    partner,
    ranges,
    resized,
    several,
    shape,
    squashed,
)
from reference import sliced
from registry import along, fixed, generic, shaped

generic("reshape", lambda s: ([Arg(s)], {"shape": choice([s[::-1], [math.prod(s)], [math.prod(s[:-1]), 1, s[-1]]])}), 2)
generic("transpose", lambda s: ([Arg(s)], {}), ranks=(2, 4))
generic("swap_dims", lambda s: ([Arg(s)], {"dim": axis(s), "dim2": axis(s)}), 2, (2, 4))
generic("permute", lambda s: ([Arg(s)], {"axes": random.sample(range(len(s)), len(s))}), 3, (3, 4))
generic("flip", lambda s: ([Arg(s)], {"axes": random.sample(range(len(s)), randint(1, len(s)))}), 2)
generic("repeat", lambda s: ([Arg(s)], {"times": several(len(s), 1, 1, 2)}), 2, (1, 3))
along("repeat_dim", count=3, times=among(1, 2, 2, 3))
along("roll_dim", count=1, shift=among(-2, -1, 1, 2))
along("split", size=among(1, 2, 3))
generic("slice", lambda s: ([Arg(s)], {"ranges": ranges(s)}), 8)
generic("slice_fill", lambda s: ([Arg(s)], {"ranges": ranges(s), "s": ANY()}), 2)
generic("mask_fill", lambda s: ([Arg(s)], {"mask": constant(s, coin), "s": ANY()}))
generic("mask_fill.broadcast", lambda s: ([Arg(s)], {"mask": constant(partner(s), coin), "s": ANY()}), 3)
generic("mask_where", lambda s: ([Arg(s)] * 2, {"mask": constant(s, coin)}), arity=2, aliases=True)
generic(
    "mask_where.broadcast", lambda s: ([Arg(s), Arg(squashed(s))], {"mask": constant(partner(s), coin)}), 4, arity=2
)
generic("stack", lambda s: ([Arg(s)] * randint(2, 3), {"dim": randint(0, 2)}), 1, (2, 2), arity=2, aliases=True)
generic("embedding", lambda s: ([Arg(s)], {"indices": indices(several(2, 1, 2, 3), s[0])}), 3, (2, 2))


@fixed("expand", 8)
def _() -> Draw:
    s = shape((2, 4), 24)
    return [Arg(squashed(s, 0.5)[randint(0, len(s) - 1) :])], {"shape": s}


@shaped("unfold", 8, ranks=(1, 3))
def _(s: Shape) -> Draw:
    dim = axis(s)
    return [Arg(s)], {"dim": dim, "size": randint(1, min(3, s[dim])), "step": randint(1, 3)}


@shaped("narrow", 1)
def _(s: Shape) -> Draw:
    dim = axis(s)
    start = randint(0, s[dim] - 1)
    return [Arg(s)], {"dim": dim, "start": start, "length": randint(1, s[dim] - start)}


@shaped("cat", 3, arity=3, aliases=True)
def _(s: Shape) -> Draw:
    dim = axis(s)
    return [Arg(s)] + [Arg(resized(s, dim, randint(1, 2))) for _ in range(randint(1, 2))], {"dim": dim}


@shaped("pad", 5, ranks=(1, 2))
def _(s: Shape) -> Draw:
    mode = choice(["Constant", "Reflect", "Edge"])
    padding = [[randint(0, min(2, n - 1) if mode == "Reflect" else 2) for _ in range(2)] for n in s]
    return [Arg(s)], {"padding": padding, "mode": mode} | ({"s": ANY()} if mode == "Constant" else {})


@shaped("slice_assign", 6, arity=2, aliases=True)
def _(s: Shape) -> Draw:
    where = ranges(s)
    return [Arg(s), Arg(list(sliced(torch.empty(s), where)[0].shape))], {"ranges": where}


def indexed(s: Shape, whole: bool, writes: bool) -> Draw:
    """Indices repeat freely. `whole`: there is one per element, not one per slice."""
    dim = axis(s)
    t = resized(s, dim, randint(1, 4))
    attrs = {"dim": dim, "indices": indices(t if whole else [t[dim]], s[dim])}
    return ([Arg(s), Arg(t)], attrs | {"update": "Add"}) if writes else ([Arg(s)], attrs)


generic("gather", partial(indexed, whole=True, writes=False), 3)
generic("select", partial(indexed, whole=False, writes=False), 3)
generic("scatter", partial(indexed, whole=True, writes=True), 3, arity=2, aliases=True)
generic("select_assign", partial(indexed, whole=False, writes=True), 3, arity=2, aliases=True)


@shaped("take", 1, ranks=(2, 2))
def _(s: Shape) -> Draw:
    dim = axis(s)
    return [Arg(s)], {"dim": dim, "indices": indices(several(2, 1, 2, 3), s[dim])}


def indexed_nd(s: Shape, update: str | None = None, domain: Domain = ANY) -> Draw:
    """Indices repeat only where Burn defines the result: in reads and additions."""
    k = randint(1, len(s))
    places = list(itertools.product(*map(range, s[:k])))
    batch = choice([[1], [2], [3], [2, 2]])
    if update in (None, "Add"):
        chosen = random.choices(places, k=math.prod(batch))
    else:
        batch = batch if math.prod(batch) <= len(places) else [len(places)]
        chosen = random.sample(places, math.prod(batch))
    attrs = {"indices": {"shape": batch + [k], "values": [i for place in chosen for i in place]}}
    return ([Arg(s, domain), Arg(batch + s[k:], domain)], attrs | {"update": update}) if update else ([Arg(s)], attrs)


generic("gather_nd", indexed_nd, 4, (1, 3))
for _update in ("Add", "Assign", "Mul", "Min", "Max"):
    generic(f"scatter_nd.{_update.lower()}", partial(indexed_nd, update=_update), 2, (1, 3), arity=2, aliases=True)
