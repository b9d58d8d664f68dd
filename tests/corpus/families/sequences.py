"""Attention, CTC and signals."""

import math
from functools import partial
from random import choice, randint

from draws import POSITIVE, Arg, Draw, among, coin, constant, maybe, resized, several, uniform
from reference import Json
from registry import family


def attention(blind: bool = False) -> Draw:
    """`blind`: one query may see no key."""
    lead, queries, depth = choice([[1, 1], [1, 2], [2, 1]]), randint(1, 3), randint(1, 3)
    keys = randint(max(2, queries), 3)
    scores = lead + [queries, keys]
    args = [Arg(lead + [queries, depth]), Arg(lead + [keys, depth]), Arg(lead + [keys, randint(1, 3)])]
    attrs: Json = {"scale": choice([None, None, 0.7]), "softcap": choice([None, None, 1.5]), "is_causal": coin(0.4)}
    if blind or coin():
        hidden = [
            int(j > 0 and coin(0.4) or blind and i == 0) for i in range(math.prod(scores[:3])) for j in range(keys)
        ]
        attrs["mask"] = {"shape": scores, "values": hidden}
    return args + [Arg(choice([scores, [1, 1, queries, keys]])) if coin() else None], attrs


def ctc() -> Draw:
    frames, batch, classes, longest = randint(3, 5), randint(1, 2), randint(2, 4), randint(1, 3)
    blank = choice([0, classes - 1])
    return [Arg([frames, batch, classes], uniform(-2.5, -0.2))], {
        "targets": constant([batch, longest], among(*(c for c in range(classes) if c != blank))),
        "input_lengths": constant([batch], lambda: randint(frames - 1, frames)),
        "target_lengths": constant([batch], lambda: randint(1, longest) if coin(0.85) else 0),
        "blank": blank,
    }


def fourier(arity: int, inverse: bool = False) -> Draw:
    """`n`, if given, may pad or cut the input."""
    n, dim, given = choice([2, 4, 4, 8]), randint(0, 2), coin()
    length = max(1, (n // 2 + 1 if inverse else n) + (randint(-1, 2) if given else 0))
    return [Arg(resized(several(3, 1, 1, 2), dim, length))] * arity, {"dim": dim, "n": n if given else None}


family("attention", attention, 8, 4, aliases=True)
family("attention.blind", partial(attention, True))
family("ctc_loss", ctc, 5)
family("rfft", partial(fourier, 1), 6)
family("cfft", partial(fourier, 2), 1, 2, aliases=True)
family("irfft", partial(fourier, 2, True), 6, 2, aliases=True)
family(
    "stft",
    lambda: ([Arg([1, randint(5, 8)]), maybe(Arg([4], POSITIVE))], {"n": 4, "hop": randint(2, 3), "center": coin()}),
    1,
    2,
)
family(
    "istft",
    lambda: ([Arg([1, 3, 3, 2]), maybe(Arg([4], POSITIVE))], {"n": 4, "hop": randint(1, 3), "center": coin()}),
    1,
    2,
)
