"""Convolutions, pools and resampling."""

import math
from collections.abc import Sequence
from functools import partial
from random import choice, randint

from draws import SMALL, WIDE, Arg, Args, Call, Draw, Shape, Unfit, coin, maybe, several, uniform
from programs import Program, plain
from reference import Json
from registry import FAMILIES, family, fixed


def limited(args: Args, most: int) -> Args:
    if any(a and math.prod(a.shape) > most for a in args):
        raise Unfit("too large")
    return args


def window(n: int, kernels: Sequence[int] = (1, 2, 2, 3)) -> tuple[Shape, Shape, Json]:
    """Options per spatial dim, and an input size that leaves room for one to three windows and a rest."""
    kernel, stride, dilation = several(n, *kernels), several(n, 1, 1, 2, 2, 3), several(n, 1, 1, 2)
    padding = several(n, 0, 0, 1, 1, 2) if n < 3 else several(n, 0, 0, 1)
    most = 3 if n == 1 else 2
    size = [
        max(1, d * (k - 1) + 1 - 2 * p + randint(0, most * s))
        for k, s, d, p in zip(kernel, stride, dilation, padding, strict=True)
    ]
    return size, kernel, {"stride": stride, "padding": padding, "dilation": dilation}


def conv(n: int, asymmetric: bool = False) -> Draw:
    size, kernel, options = window(n)
    groups = choice([1, 1, 2, 2, 3])
    ins, outs, batch = randint(1, 2), groups * randint(1, 2), randint(1, 2)
    args = [Arg([batch, groups * ins] + size, SMALL), Arg([outs, ins] + kernel, SMALL), maybe(Arg([outs]))]
    out = [(m + 2 * p) // s for m, p, s in zip(size, options["padding"], options["stride"], strict=True)]
    limited([Arg([batch, outs] + out)], 80)
    end = {"padding_end": several(n, 0, 1, 2)} if asymmetric else {}
    return limited(args, 56), options | {"groups": groups} | end


def conv_transpose(n: int) -> Draw:
    _, kernel, options = window(n)
    size, groups = several(n, 1, 2, 2, 3), choice([1, 1, 2, 2, 3])
    ins, outs, batch = groups * randint(1, 2), randint(1, 2), randint(1, 2)
    extra = [randint(0, max(s, d) - 1) for s, d in zip(options["stride"], options["dilation"], strict=True)]
    out = [
        (m - 1) * s - 2 * p + d * (k - 1) + e + 1
        for m, k, e, s, p, d in zip(size, kernel, extra, *options.values(), strict=True)
    ]
    if min(out) < 1:
        raise Unfit("no output")
    limited([Arg([batch, groups * outs] + out)], 64)
    args = [Arg([batch, ins] + size, SMALL), Arg([ins, outs] + kernel, SMALL), maybe(Arg([groups * outs]))]
    return limited(args, 40), options | {"padding_out": extra, "groups": groups}


def pool(n: int, average: bool, ceil_mode: bool) -> Draw:
    size, kernel, options = window(n, (1, 2, 2, 3, 3))
    options["padding"] = [min(p, k // 2) for p, k in zip(options["padding"], kernel, strict=True)]
    if average:
        options = {"stride": options["stride"], "padding": options["padding"], "count_include_pad": coin()}
    spans = [d * (k - 1) + 1 for k, d in zip(kernel, options.get("dilation", [1] * n), strict=True)]
    if any(m + 2 * p < span for m, p, span in zip(size, options["padding"], spans, strict=True)):
        raise Unfit("the window is larger than the input")
    return limited([Arg(several(2, 1, 1, 2) + size, WIDE)], 40), options | {"kernel": kernel, "ceil_mode": ceil_mode}


def asymmetric_conv(n: int) -> Program:
    return plain(Call(f"conv{n}d", *conv(n, True)))


def pool_with_indices(n: int) -> Draw:
    return pool(n, False, coin())


def adaptive_pool(n: int) -> Draw:
    return [Arg([1, randint(1, 2)] + several(n, 1, 3, 4, 5))], {"size": several(n, 1, 2, 3, 4)}


for _n in (1, 2, 3):
    family(f"conv{_n}d", partial(conv, _n), 18 if _n < 3 else 9, 3)
    family(f"conv_transpose{_n}d", partial(conv_transpose, _n), 18 if _n < 3 else 9, 3)
for _n in (1, 2):
    FAMILIES[f"conv{_n}d.asymmetric"] += [partial(asymmetric_conv, _n)] * 2
    family(f"max_pool{_n}d_with_indices", partial(pool_with_indices, _n), 2)
    family(f"adaptive_avg_pool{_n}d", partial(adaptive_pool, _n), 4)
    for _kind in ("max", "avg"):
        family(f"{_kind}_pool{_n}d", partial(pool, _n, _kind == "avg", False), 5)
        family(f"{_kind}_pool{_n}d.ceil", partial(pool, _n, _kind == "avg", True), 8)


@fixed("unfold4d")
def _() -> Draw:
    size, kernel, options = window(2, (1, 2, 2))
    return limited([Arg([1, randint(1, 2)] + size)], 20), options | {"kernel": kernel}


@fixed("deform_conv2d", 4, arity=5)
def _() -> Draw:
    size, kernel, options = window(2, (1, 2))
    out = [
        (m + 2 * p - d * (k - 1) - 1) // s + 1 for m, k, s, p, d in zip(size, kernel, *options.values(), strict=True)
    ]
    groups, offset_groups, batch = choice([1, 2]), choice([1, 2]), choice([1, 1, 2])
    taps, outs = offset_groups * math.prod(kernel), groups * randint(1, 2)
    args = [Arg([batch, 2] + size), Arg([batch, 2 * taps] + out, uniform(-1.3, 1.3)), Arg([outs, 2 // groups] + kernel)]
    optional = [maybe(Arg([batch, taps] + out, uniform(0.1, 1))), maybe(Arg([outs]))]
    return limited([*args, *optional], 32), options | {"groups": groups, "offset_groups": offset_groups}


def interpolate(mode: str) -> Draw:
    x = Arg(choice([[1, 1], [1, 1], [1, 2], [2, 1]]) + several(2, 1, 2, 3, 3, 4, 5))
    return limited([x], 24), {"size": several(2, 1, 2, 3, 4, 5), "mode": mode, "align_corners": coin()}


def grid_sample(mode: str, padding_mode: str) -> Draw:
    batch = randint(1, 2)
    args = [
        Arg([batch, randint(1, 2)] + several(2, 2, 3)),
        Arg([batch] + several(2, 1, 2, 2) + [2], uniform(-1.5, 1.5)),
    ]
    return args, {"mode": mode, "padding_mode": padding_mode, "align_corners": coin()}


for _mode in ("Nearest", "Bilinear", "Bicubic", "Lanczos3"):
    family(f"interpolate.{_mode.lower()}", partial(interpolate, _mode), 5)
for _padding in ("Zeros", "Border", "Reflection"):
    family(f"grid_sample_2d.{_padding.lower()}", partial(grid_sample, "Bilinear", _padding), 2, 2)
family("grid_sample_2d.nearest", lambda: grid_sample("Nearest", choice(["Zeros", "Border", "Reflection"])), 2)


@fixed("affine_grid_2d", 1)
def _() -> Draw:
    batch = randint(1, 2)
    return [Arg([batch, 2, 3])], {"shape": [batch, 1] + several(2, 2, 3)}
