"""Programs of many steps: random graphs and small models."""

from random import choice, randint

from draws import ABOVE_ONE, NONZERO, POSITIVE, SMALL, UNIT, Arg, Call, Unfit, coin, each, indices, leading, shape
from programs import Program, Value
from registry import GENERIC, program

GUARDS = [
    (POSITIVE, lambda p, x: p.op("add_scalar", p.op("square", x), s=0.5)),
    (NONZERO, lambda p, x: p.op("add_scalar", p.op("cos", x), s=choice([-1.6, 1.6]))),
    (UNIT, lambda p, x: p.op("mul_scalar", p.op("sin", x), s=0.9)),
    (ABOVE_ONE, lambda p, x: p.op("add_scalar", p.op("sigmoid", x), s=1.2)),
]
CORE = """add sub mul mul div matmul linear exp tanh sin sigmoid relu neg mul_scalar add_scalar sum_dim mean_dim
    reshape swap_dims slice cat softmax""".split()
VIEWS = "transpose swap_dims permute flip slice narrow unfold cat reshape sum_dim add".split()
FLAT = "sign round floor ceil trunc".split()


def dag(names: list[str], length: int, p: Program) -> None:
    """Each step takes earlier values where their shapes fit; the ends are summed, bar a few dead ones."""
    values = [p.leaf(Arg(shape((1, 3), 12)))]

    def fitted(x: Value, arg: Arg) -> Value:
        return next((guard(p, x) for domain, guard in GUARDS if domain is arg.domain), x)

    def another(arg: Arg) -> Value:
        fit = [v for v in values if v.shape == arg.shape]
        if fit and coin(0.85):
            return fitted(choice(fit), arg)
        values.append(p.leaf(arg, coin(0.6)))
        return values[-1]

    while len(p.steps) < length:
        x, name = values[-1] if coin() else choice(values), choice(names if coin(0.6) else CORE)
        draw, (low, high) = GENERIC[name]
        if (
            not low <= len(x.shape) <= high
            or x.value.numel() > 24
            and name not in ("sum_dim", "slice")
            or max(x.shape) == 1
            and coin(0.8)
        ):
            continue
        args, attrs = draw(x.shape)
        y = p.apply(Call(name.split(".")[0], args, attrs), [fitted(x, leading(args)), *each(args[1:], another)])
        if len(y.shape) > 4 or y.value.numel() > 48 or not y.value.isfinite().all():
            raise Unfit("out of bounds")
        values.append(p.op("asinh", y) if y.value.abs().max() > 6 else y)
        if coin(0.02):
            values.append(p.op("detach", values[-1]))
    used = {a for step in p.steps for a in step["args"]}
    *ends, y = [v for v in values if v.name not in used]
    for end in ends:
        if coin(0.9):
            y = p.op("add", y, p.op("reshape", p.op("mean", p.op("sin", end)), shape=[1] * len(y.shape)))
    p.op("mul_scalar", y, s=0.5)


program("dag.views", 90, "dag")(lambda p: dag(VIEWS, randint(4, 9), p))
program("dag.core", 50, "dag")(lambda p: dag(CORE, randint(6, 24), p))
program("dag.any", 220, "dag")(lambda p: dag([name for name in GENERIC if name not in FLAT], randint(4, 12), p))


@program("model.transformer", 2, "model")
def _(p: Program) -> None:
    def weight(*s: int) -> Value:
        return p.leaf(Arg(list(s), SMALL), coin(0.8))

    table = weight(5, 4)
    x = p.op("embedding", table, indices=indices([1, 3], 5))
    h = p.op("layer_norm", x, weight(4), weight(4), eps=1e-5)

    def heads() -> Value:
        projected = p.op("linear", h, weight(4, 4), None)
        return p.op("swap_dims", p.op("reshape", projected, shape=[1, 3, 2, 2]), dim=1, dim2=2)

    a = p.op("attention", heads(), heads(), heads(), None, scale=None, softcap=None, is_causal=True)
    x = p.op("add", x, p.op("reshape", p.op("swap_dims", a, dim=1, dim2=2), shape=[1, 3, 4]))
    x = p.op("add", x, p.op(choice(["gelu", "silu"]), p.op("linear", x, weight(4, 4), weight(4))))
    logits = p.op("linear", x, p.op("transpose", table), None)
    p.op("gather", p.op("log_softmax", logits, dim=2), dim=2, indices=indices([1, 3, 1], 5))


@program("model.convnet", 2, "model")
def _(p: Program) -> None:
    def weight(*s: int) -> Value:
        return p.leaf(Arg(list(s), SMALL))

    def mean(t: Value) -> Value:
        return p.op("mean_dim", p.op("mean_dim", p.op("mean_dim", t, dim=0), dim=2), dim=3)

    def convolve(x: Value, w: Value) -> Value:
        return p.op("conv2d", x, w, weight(2), stride=[1, 1], padding=[1, 1], dilation=[1, 1], groups=1)

    x = convolve(p.leaf(Arg([2, 1, 4, 4]), False), weight(2, 1, 3, 3))
    x = p.op("sub", x, mean(x))
    x = p.op("relu", p.op("div", x, p.op("sqrt", p.op("add_scalar", mean(p.op("square", x)), s=1e-5))))
    x = p.op("max_pool2d", x, kernel=[2, 2], stride=[2, 2], padding=[0, 0], dilation=[1, 1], ceil_mode=False)
    x = p.op("adaptive_avg_pool2d", p.op("add", x, convolve(x, weight(2, 2, 3, 3))), size=[1, 1])
    p.op("cross_entropy_with_logits", p.op("reshape", x, shape=[2, 2]), p.leaf([[1, 0], [0, 1]], False))


@program("model.lstm", 2, "model")
def _(p: Program) -> None:
    w, b = p.leaf(Arg([4, 8], SMALL)), p.leaf(Arg([8], SMALL))
    h = c = p.leaf([[0, 0]], False)
    for _ in range(4):
        gates = p.op("linear", p.op("cat", p.leaf(Arg([1, 2]), coin()), h, dim=1), w, b)
        i, f, o, g = map(p.op, ["sigmoid"] * 3 + ["tanh"], p.op("split", gates, size=2, dim=1))
        c = p.op("add", p.op("mul", f, c), p.op("mul", i, g))
        h = p.op("mul", o, p.op("tanh", c))


@program("dag.diamonds", 1, "dag")
def _(p: Program) -> None:
    """2^30 paths: a traversal or a recomputation that follows each one never ends."""
    x = p.leaf(Arg([2]))
    for _ in range(30):
        x = p.op("mul_scalar", p.op("add", x, x), s=0.5)
    p.op("mul", x, p.op("sin", x))
