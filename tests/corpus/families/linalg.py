"""Factorisations and linear systems. Their names begin with `linalg_`, since they need that feature."""

from functools import partial
from random import choice, randint

from draws import SMALL, Arg, Draw, Shape, coin
from registry import family


def batch() -> Shape:
    return choice([[], [], [2], [1]])


def square(least: int = 1) -> Draw:
    return [Arg(batch() + [randint(least, 4)] * 2, SMALL)], {}


def system(triangular: bool) -> Draw:
    """The batches may broadcast."""
    n, (left, right) = randint(1, 4), choice([([], []), ([], []), ([2], [2]), ([1], [2]), ([2], [1])])
    args = [Arg(left + [n, n], SMALL), Arg(right + [n, choice([1, 2, n])])]
    return args, {"upper": coin()} if triangular else {}


family("linalg_cholesky", square, 6)
family("linalg_solve", partial(system, False), 6, 2, aliases=True)
family("linalg_solve_triangular", partial(system, True), 8, 2, aliases=True)
family("linalg_slogdet", square, 6)
family("linalg_eigh", partial(square, 2), 8)
family("linalg_svd", lambda: ([Arg(batch() + [randint(1, 4), randint(1, 4)])], {}), 14)
