"""Element-wise ops, activations, reductions, orderings and linear algebra."""

import random
from functools import partial
from random import choice, randint

from draws import (
    ABOVE_ONE,
    NONZERO,
    POSITIVE,
    SMALL,
    UNIT,
    WIDE,
    Arg,
    Draw,
    Shape,
    among,
    axis,
    constant,
    maybe,
    partner,
    resized,
    several,
    signed,
    squashed,
    uniform,
)
from registry import along, binary, family, fixed, generic, shaped, unary

# Element-wise ops and activations.

unary("neg abs square exp erf sin cos sinh cosh tanh atan asinh sign round floor ceil trunc deg2rad rad2deg to_device")
unary("recip", NONZERO)
unary("sqrt log log1p", POSITIVE)
unary("tan asin acos atanh", UNIT)
unary("acosh", ABOVE_ONE)
unary("add_scalar sub_scalar mul_scalar div_scalar clamp_min clamp_max", s=NONZERO)
unary("remainder_scalar fmod_scalar", WIDE, 2, s=NONZERO)
unary("clamp", min=uniform(-1.5, 0), max=uniform(0.1, 1.5))
unary("powf_scalar", POSITIVE, 3, s=among(-1.5, -0.5, 0.5, 1.5, 2.5, 2, 3))
unary("powi_scalar", NONZERO, 3, s=among(-3, -2, -1, 0, 1, 2, 3, 4))
unary("relu gelu gelu_approximate sigmoid log_sigmoid silu mish hard_swish selu softsign", WIDE)
unary("leaky_relu softplus elu celu thresholded_relu hard_shrink soft_shrink", WIDE, s=uniform(0.1, 1.6))
unary("shrink", s=uniform(0.2, 1), bias=uniform(0.1, 1))
unary("hard_sigmoid", WIDE, alpha=uniform(0.15, 0.5), beta=uniform(0.3, 0.7))
binary("add sub mul max_pair min_pair")
binary("div", right=NONZERO)
binary("remainder fmod", WIDE, NONZERO, aliases=False)
binary("atan2", NONZERO, NONZERO)
binary("powf", POSITIVE)
binary("powi", POSITIVE, among(-2, -1, 0, 1, 2, 3), count=1, aliases=False)
generic("powi_int", lambda s: ([Arg(s, NONZERO)], {"exponent": constant(s, among(-2, -1, 0, 1, 2, 3))}))
generic("prelu", lambda s: ([Arg(s), Arg([choice([1, s[1]])], SMALL)], {}), 2, (2, 4), arity=2)
along("softmax softmin log_softmax quiet_softmax", WIDE)
generic("cross_entropy_with_logits", lambda s: ([Arg(s, WIDE), Arg(s, uniform(0, 1))], {}), arity=2)
family("glu", lambda: ([Arg(several(3, 2, 2, 4))], {"dim": randint(0, 2)}))


@shaped("layer_norm", 4, arity=3)
def _(s: Shape) -> Draw:
    return [Arg(s), Arg(s[-1:]), maybe(Arg(s[-1:]))], {"eps": choice([1e-5, 1e-2])}


# Reductions and orderings.

unary("sum mean max min max_abs")
unary("prod", uniform(0.5, 1.6))
unary("prod.signed", signed(uniform(0.5, 1.6)))
along("sum_dim mean_dim max_dim min_dim var_bias cumsum cummin cummax sort sort_descending")
along("max_abs_dim median max_dim_with_indices min_dim_with_indices median_with_indices", count=1)
along("sort_with_indices sort_descending_with_indices", count=1)
along("var", least=2)
along("prod_dim", POSITIVE)
along("prod_dim.signed cumprod", NONZERO)
along("lp_norm", NONZERO, 5, s=among(1, 2, 3, 4, 1.5, "inf", "-inf"))
along("vector_normalize", NONZERO, s=among(1, 2, 3), eps=among(1e-6))


@shaped("topk topk_with_indices", least=2)
def _(s: Shape) -> Draw:
    dim = axis(s, 2)
    return [Arg(s)], {"dim": dim, "k": randint(1, s[dim] - 1)}


# Linear algebra.


@shaped("matmul", 10, ranks=(2, 4), arity=2, aliases=True)
def _(s: Shape) -> Draw:
    return [Arg(s), Arg(partner(s[:-2]) + [s[-1], randint(1, 3)])], {}


@fixed("matmul.vectors", 3, arity=2)
def _() -> Draw:
    """`Tensor::matmul` rewrites a batch of rows times one matrix."""
    lead, k = several(randint(0, 1), 1, 2), randint(2, 3)
    return [Arg(lead + [randint(2, 3), 1, k]), Arg(squashed(lead) + [1, k, randint(1, 3)])], {}


@shaped("linear", 5, arity=3, aliases=True)
def _(s: Shape) -> Draw:
    n = randint(1, 3)
    return [Arg(s), Arg([s[-1], n]), maybe(Arg([n]))], {}


def cross(broadcast: bool) -> Draw:
    s = several(randint(2 if broadcast else 1, 3), 2, 2, 3)
    dim = randint(0, len(s) - 1)
    shapes = [s, squashed(s, 0.7) if broadcast else s]
    return [Arg(resized(t, dim, 3)) for t in random.sample(shapes, 2)], {"dim": dim}


family("cross", partial(cross, False), 3, 2, aliases=True)
family("cross.broadcast", partial(cross, True), 2, 2)
generic("cosine_similarity", lambda s: ([Arg(s, NONZERO)] * 2, {"dim": axis(s)}), arity=2, aliases=True)
generic("dot", lambda s: ([Arg(s)] * 2, {}), ranks=(1, 1), arity=2, aliases=True)
generic("outer", lambda s: ([Arg(s), Arg([s[0], randint(1, 3)])], {}), ranks=(2, 2), arity=2, aliases=True)
generic("matvec", lambda s: ([Arg(s), Arg([s[0], s[2]])], {}), ranks=(3, 3), arity=2)
generic("diag trace", lambda s: ([Arg(s)], {}), ranks=(3, 3))
generic("triu tril", lambda s: ([Arg(s)], {"diagonal": randint(-1, 1)}), ranks=(2, 4))
family("cov", lambda: ([Arg(several(2, 2, 3, 4))], {"dim": randint(0, 1), "correction": randint(0, 1)}))
family("det", lambda: ([Arg([randint(1, 2)] + [randint(1, 3)] * 2)], {}), 2)
family("det.large", lambda: ([Arg([1, 4, 4])], {}), 2)
family("lu", lambda: ([Arg([randint(1, 2)] + several(2, 2, 3, 3))], {}), 2)
