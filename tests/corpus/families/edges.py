"""Chosen inputs: zeros, extremes, strides, kinks, ties, empty tensors and the sizes of vector kernels."""

import itertools
from functools import partial
from random import randint
from typing import Any

from draws import (
    ANY,
    INF,
    NONZERO,
    POSITIVE,
    SMALL,
    UNIT,
    WIDE,
    Arg,
    Call,
    Unfit,
    among,
    coin,
    constant,
    each,
    leading,
    mixed,
    several,
    shape,
    signed,
    uniform,
)
from programs import Program
from reference import Json
from registry import GENERIC, edge, program

from families.sequences import ctc

convention = partial(edge, tag="convention", higher=False)
ZEROS, TIES, HUGE = mixed(among(0), NONZERO), among(-1, 0.5, 2), signed(uniform(30, 200))

for _values in ([2, 0, 3], [0, 2, 0, -3], [-2, 3], [0]):
    edge("prod.zeros", _values)
    edge("cumprod.zeros", _values, dim=0)
for _dim in (0, 1):
    edge("prod_dim.zeros", Arg([3, 4], ZEROS), dim=_dim, count=2)
    edge("cumprod.zeros", Arg([3, 4], ZEROS), dim=_dim, count=2)
edge("scatter_nd.mul_zeros", [0, 2, 3, 0], [4, 0, 0], indices={"shape": [3, 1], "values": [0, 1, 3]}, update="Mul")
edge("det.singular", [[[1, 2], [2, 4]]], smooth=False, higher=False)

for _s in (0, 1, 2, 3, 4):
    edge("powf_scalar.zero", [0, -1.5, 2], s=_s)
    edge("powi_scalar.zero", [0, -1.5, 2], s=_s)
edge("powf_scalar.zero", [0, 1.5], s=2.5, smooth=False)
edge("powf_scalar.negative", Arg([4], NONZERO), s=-3)
edge("powi_int.zero", [0, 0, 0, 0, -2], exponent={"shape": [5], "values": [0, 1, 2, 3, 3]}, higher=False)
edge("powf.zero_base", [0, 0, 0, 2], [1, 2, 3, 2], tracked=[0], smooth=False, higher=False)
edge("powf.zero_base", [0, 0, 2], [0.5, 2, 2], tracked=[1], smooth=False, higher=False)
edge("powf.zero_exponent", [0, -2, 2], [0, 0, 0], tracked=[0], smooth=False, higher=False)
edge("powf.negative_base", Arg([5], NONZERO), Arg([5], among(-2, -1, 1, 2, 3)), tracked=[0], smooth=False)
edge("square.zero", [0, -1.5, 2])
edge("atan2.axes", [0, 1.5, -2], [2, 0, 0])
edge("div.extreme", [1e-25, -3e-24], [2e-25, 1e-24], smooth=False, higher=False)
for _op in "sigmoid log_sigmoid tanh gelu gelu_approximate silu erf atan asinh softsign hard_swish relu".split():
    edge(f"{_op}.large", Arg([6], HUGE))
for _op in "sigmoid log_sigmoid gelu silu mish softsign".split():
    edge(f"{_op}.zero", [0, 1, -1], higher=_op != "softsign")
for _op in ("softmax", "log_softmax", "softmin", "quiet_softmax"):
    edge(f"{_op}.large", Arg([2, 4], mixed(among(-1000, 0), lambda: 1000 + randint(-8, 8) / 4)), dim=1, count=2)
    edge(f"{_op}.ties", Arg([3, 3], TIES), dim=0)
edge("softmax.masked", [[0.5, -INF, 1.5], [-INF, -INF, 2]], dim=1)
edge("cross_entropy_with_logits.large", Arg([2, 3], HUGE), [[0, 1, 0], [0.5, 0, 0.5]], tracked=[0])
edge("layer_norm.constant", [[1.5] * 4, [0] * 4], Arg([4]), Arg([4]), eps=1e-2)
edge("layer_norm.offset", Arg([2, 4], lambda: 64 + randint(-16, 16) / 4), Arg([4]), Arg([4]), eps=1e-5)
edge(
    "max_pool2d.negative",
    Arg([1, 1, 3, 3], uniform(-9, -1)),
    kernel=[2, 2],
    stride=[1, 1],
    padding=[1, 1],
    dilation=[1, 1],
    ceil_mode=False,
)
edge(
    "attention.large",
    *[Arg([1, 1, 3, 2], uniform(6, 9))] * 2,
    Arg([1, 1, 3, 2]),
    None,
    scale=1.0,
    softcap=None,
    is_causal=True,
)
edge("attention.masked", *[Arg([1, 1, 2, 2])] * 3, [[[[0.5, -INF], [0, 1]]]], scale=None, softcap=None, is_causal=False)
edge("matmul.both_broadcast", Arg([2, 1, 2, 2]), Arg([1, 3, 2, 2]))


for _n in (1, 2, 3):
    # A stride that leaves part of the input unread, with groups; a last window that overhangs.
    _options: Json = {"stride": [2] * _n, "padding": [0] * _n, "dilation": [1] * _n, "groups": 2}
    _rest = [1] * (_n - 1)
    edge(f"conv{_n}d.rest", Arg([1, 4, *_rest, 5]), Arg([2, 2, *_rest, 2]), None, **_options)
    edge(
        f"conv_transpose{_n}d.rest",
        Arg([1, 4, *_rest, 2]),
        Arg([4, 2, *_rest, 2]),
        None,
        padding_out=[1] * _n,
        **_options,
    )
for _n, _include in itertools.product((1, 2), (True, False)):
    _options = {"kernel": [3] * _n, "stride": [2] * _n, "padding": [1] * _n, "count_include_pad": _include}
    edge(f"avg_pool{_n}d.overhang", Arg([1, 1] + [4] * _n), ceil_mode=True, **_options)
for _groups in (1, 2):
    _args = Arg([1, 2, 2, 2]), Arg([1, 4, 2, 2], UNIT), Arg([2, 2 // _groups, 1, 1]), Arg([1, 2, 2, 2], POSITIVE), None
    edge(
        "deform_conv2d.groups", *_args, stride=[1, 1], padding=[0, 0], dilation=[1, 1], groups=_groups, offset_groups=2
    )
edge("mask_fill.grows", Arg([1, 3]), mask={"shape": [2, 3], "values": [0, 1, 0, 0, 0, 1]}, s=1)
edge("mask_where.grows", Arg([1, 3]), Arg([2, 1]), mask={"shape": [2, 3], "values": [0, 1, 0, 0, 0, 1]})
for _shape in ([2, 1, 2], [4, 2, 3]):
    # Equal path scores are no kink of the loss, though they are of a `max` inside it.
    _lengths: Json = {
        "input_lengths": constant([_shape[1]], among(_shape[0])),
        "target_lengths": constant([_shape[1]], among(1)),
    }
    edge("ctc_loss.uniform", Arg(_shape, among(-1)), targets=constant([_shape[1], 1], among(1)), blank=0, **_lengths)


def with_itself(op: str, p: Program, **attrs: Any) -> None:
    """`max(x, x)` is `x`: however a tie is shared out, the shares add up to one."""
    x = p.leaf(Arg([3]))
    p.op(op, x, x, **attrs)


for _update in ("Min", "Max"):
    program("scatter_nd.itself")(
        partial(with_itself, "scatter_nd", indices={"shape": [3, 1], "values": [0, 1, 2]}, update=_update)
    )


def strided_gradient(name: str, p: Program) -> None:
    """The op's incoming gradient is a slice of a transposed tensor."""
    s = several(2, 2, 3)
    if name in ("add", "mul"):
        y = p.op(name, p.leaf(Arg(s)), p.leaf(Arg([1, s[1]])))
    elif name == "expand":
        y = p.op(name, p.leaf(Arg([1, s[1]])), shape=s)
    else:
        args, attrs = GENERIC[name][0](s)
        y = p.apply(Call(name.split(".")[0], args, attrs), each(args, p.leaf))
    if len(y.shape) != 2 or min(y.shape) < 2:
        raise Unfit("not a matrix")
    p.op("transpose", p.op("cat", y, p.leaf(Arg([1, y.shape[1]]), False), dim=0))


STRIDED = "add mul expand linear softmax layer_norm repeat_dim cumsum gather select gather_nd scatter_nd.add"
for _name in STRIDED.split():
    program(f"{_name.split('.')[0]}.strided_gradient")(partial(strided_gradient, _name))


@program("deform_conv2d.strided_mask")
def _(p: Program) -> None:
    x, offset, w = (p.leaf(Arg(s, UNIT)) for s in ([1, 1, 2, 3], [1, 2, 2, 3], [1, 1, 1, 1]))
    mask = p.op("transpose", p.leaf(Arg([1, 1, 3, 2], POSITIVE)))
    options = {"stride": [1, 1], "padding": [0, 0], "dilation": [1, 1], "groups": 1, "offset_groups": 1}
    p.op("deform_conv2d", x, offset, w, mask, None, **options)


@program("sum_dim.strided")
def _(p: Program) -> None:
    p.op("sum_dim", p.op("narrow", p.op("transpose", p.leaf(Arg([2, 3]))), dim=0, start=0, length=2), dim=0)


@program("sum.strided")
def _(p: Program) -> None:
    p.op("sum", p.op("expand", p.op("narrow", p.leaf(Arg([2, 2])), dim=0, start=0, length=1), shape=[2, 2]))


def masked(op: str, p: Program) -> None:
    hidden = {"shape": [3, 4], "values": [int(j > 0 and coin()) for _ in range(3) for j in range(4)]}
    y = p.op(
        op, p.op("mask_fill", p.leaf(Arg([3, 4], WIDE)), mask=hidden, s="inf" if op == "softmin" else "-inf"), dim=1
    )
    p.op("mask_fill", y, mask=hidden, s=0)


for _op in ("softmax", "log_softmax", "softmin", "quiet_softmax"):
    program(f"{_op}.masked", 2)(partial(masked, _op))


@program("ctc_loss.log_softmax", 3)
def _(p: Program) -> None:
    args, attrs = ctc()
    p.op("ctc_loss", p.op("log_softmax", p.leaf(Arg(leading(args).shape, WIDE)), dim=2), **attrs)


@program("mask_where.guard", 2)
def _(p: Program) -> None:
    """An infinity in the branch that is not taken must stay out of the gradient."""
    x = p.leaf([1.5, -INF, ANY(), INF])
    p.op("exp", p.op("mask_where", x, p.leaf(Arg([4])), mask={"shape": [4], "values": [0, 1, 0, 1]}))


@program("detach", 2)
def _(p: Program) -> None:
    x = p.op("sin", p.leaf(Arg(shape())))
    p.op("mul", p.op("detach", x), x)


@program("detach.nested", tag="convention")
def _(p: Program) -> None:
    x = p.op("sin", p.leaf(Arg([3])))
    p.op("mul", p.op("detach", x), x)


@program("detach")
def _(p: Program) -> None:
    p.op("mul", p.op("detach", p.op("exp", p.leaf(Arg([3])))), p.leaf(Arg([3])))


def half(dtype: str, slack: int, p: Program) -> None:
    p.smooth, p.slack = False, slack
    x = p.op("cast", p.leaf(Arg(shape(), SMALL)), dtype=dtype)
    p.op("cast", x, dtype="f32")


program("cast.f16")(partial(half, "f16", 30))
program("cast.bf16")(partial(half, "bf16", 250))

# Kinks and ties, where the derivative is a matter of convention.

for _op in "relu abs selu".split():
    convention(f"{_op}.kink", [0, -1, 2])
for _op, _at in [
    ("leaky_relu", 0),
    ("elu", 0),
    ("thresholded_relu", 0.5),
    ("hard_shrink", 0.5),
    ("soft_shrink", 0.5),
    ("clamp_min", 0.5),
    ("clamp_max", 0.5),
]:
    convention(f"{_op}.kink", [_at, -1, 2], s=0.5)
convention("prelu.kink", [[0, -1, 2]], [0.25])
convention("clamp.kink", [-1, 0, 1, 2], min=-1, max=1)
convention("hard_sigmoid.kink", [-2, 0, 2], alpha=0.25, beta=0.5)
convention("hard_swish.kink", [-3, 0, 3])
convention("remainder.kink", [3, -4, 0], [1.5, 2, 1])
convention("powf.kink", [0, 2], [0, 2])
convention("atan2.kink", [0, 1], [0, 1])
convention("lp_norm.kink", [[0, 0], [3, 4]], s=2, dim=1)
convention("elu.overflow", [100, -1], s=1)
for _op in "max min max_abs".split():
    convention(f"{_op}.ties", [2, -2, 2, 1, -2])
for _op in "max_dim min_dim max_dim_with_indices cummax cummin sort sort_descending median".split():
    convention(f"{_op}.ties", Arg([2, 5], TIES), dim=1)
for _op in ("topk", "topk_with_indices"):
    convention(f"{_op}.ties", [1, 2, 2, 0, 2], k=2, dim=0)
for _op in ("max_pair", "min_pair"):
    convention(f"{_op}.ties", [1, 2, 3], [1, 3, 2])
for _update in ("Min", "Max"):
    convention("scatter_nd.ties", [1, 2, 3], [1, 5], indices={"shape": [2, 1], "values": [0, 2]}, update=_update)
convention("max_pool1d.ties", [[[1, 1, 2, 2, 2]]], kernel=[2], stride=[1], padding=[0], dilation=[1], ceil_mode=False)
convention(
    "max_pool2d.ties",
    Arg([1, 1, 4, 4], TIES),
    kernel=[2, 2],
    stride=[2, 2],
    padding=[0, 0],
    dilation=[1, 1],
    ceil_mode=False,
)

# Empty tensors.

empty = partial(edge, tag="empty")
NOTHING = {"shape": [0], "values": []}
for _op in "neg exp relu sigmoid gelu sum prod transpose".split():
    empty(f"{_op}.empty", Arg([0, 3]))
for _op in "sum_dim prod_dim cumsum softmax".split():
    for _dim in (0, 1):
        empty(f"{_op}.empty", Arg([0, 3]), dim=_dim)
for _op in ("mean_dim", "max_dim", "sort"):
    empty(f"{_op}.empty", Arg([0, 3]), dim=1)
for _op in ("add", "mul", "div"):
    empty(f"{_op}.empty", Arg([0, 3]), Arg([1, 3], NONZERO))
empty("matmul.empty", Arg([2, 0]), Arg([0, 3]))
empty("matmul.empty", Arg([0, 2]), Arg([2, 3]))
empty("linear.empty", Arg([0, 2]), Arg([2, 3]), Arg([3]))
empty("cat.empty", Arg([2, 2]), Arg([0, 2]), Arg([1, 2]), dim=0)
empty("cat.empty", Arg([0, 2]), Arg([0, 1]), dim=1)
empty("reshape.empty", Arg([0, 3]), shape=[3, 0])
empty("expand.empty", Arg([1, 3]), shape=[0, 3])
empty("slice.empty", Arg([3, 2]), ranges=[[1, 1, 1], [0, None, 1]])
empty("slice_assign.empty", Arg([3, 2]), Arg([0, 2]), ranges=[[1, 1, 1], [0, None, 1]])
empty("select.empty", Arg([3, 2]), dim=0, indices=NOTHING)
empty("select_assign.empty", Arg([3, 2]), Arg([0, 2]), dim=0, indices=NOTHING, update="Add")
empty("gather.empty", Arg([3]), dim=0, indices=NOTHING)
empty("conv1d.empty", Arg([0, 2, 3]), Arg([2, 2, 2]), Arg([2]), stride=[1], padding=[0], dilation=[1], groups=1)

# Sizes at which the inner backends switch to vector kernels.

wide = partial(edge, tag="wide")
for _op in "abs recip relu sigmoid".split():
    wide(f"{_op}.wide", Arg([37], NONZERO))
for _op in ("mul", "div"):
    wide(f"{_op}.wide", Arg([2, 19]), Arg([1, 19], NONZERO))
wide("softmax.wide", Arg([2, 19]), dim=1)
wide("layer_norm.wide", Arg([2, 19]), Arg([19]), Arg([19]), eps=1e-5)
wide(
    "conv2d.wide",
    Arg([1, 2, 3, 3], SMALL),
    Arg([16, 2, 2, 2], SMALL),
    Arg([16]),
    stride=[1, 1],
    padding=[0, 0],
    dilation=[1, 1],
    groups=1,
)
wide(
    "conv2d.wide",
    Arg([1, 16, 2, 3], SMALL),
    Arg([16, 1, 2, 2], SMALL),
    None,
    stride=[1, 1],
    padding=[0, 0],
    dilation=[1, 1],
    groups=16,
)
wide(
    "max_pool2d.wide",
    Arg([1, 16, 2, 3], WIDE),
    kernel=[2, 2],
    stride=[2, 2],
    padding=[1, 1],
    dilation=[1, 1],
    ceil_mode=False,
)
wide(
    "avg_pool2d.wide",
    Arg([1, 16, 2, 3]),
    kernel=[2, 2],
    stride=[2, 2],
    padding=[1, 1],
    count_include_pad=False,
    ceil_mode=False,
)
