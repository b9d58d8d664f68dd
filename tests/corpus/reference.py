"""What each op of a program means, in PyTorch: `OPS[name](*args, **attrs)`.

Where PyTorch has no op, or none that it differentiates twice, the op is built from ones it does.
"""

import itertools
import math
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

Json = dict[str, Any]
Function = Callable[..., Any]

OPS: dict[str, Function] = {}


def op(function: Function) -> Function:
    OPS[function.__name__.rstrip("_")] = function
    return function


def ints(constant: Json) -> Tensor:
    return torch.tensor(constant["values"], dtype=torch.long).reshape(constant["shape"])


for _name in """neg abs square sqrt exp log log1p erf sin cos tan sinh cosh tanh asin acos atan asinh acosh atanh
        sign round floor ceil trunc deg2rad rad2deg detach add sub mul div remainder fmod atan2 matmul sigmoid
        cumsum cumprod triu tril softmax log_softmax""".split():
    OPS[_name] = getattr(torch, _name)
for _name in "relu gelu silu mish selu softsign softmin glu prelu".split():
    OPS[_name] = getattr(F, _name)
for _name in "add sub mul div remainder fmod".split():
    OPS[_name + "_scalar"] = lambda x, s, f=OPS[_name]: f(x, s)
for _name in "sum mean prod max min".split():
    OPS[_name] = partial(lambda f, x: f(x).reshape(1), getattr(torch, _name))
for _name in "sum mean prod".split():
    OPS[_name + "_dim"] = partial(getattr(torch, _name), keepdim=True)

OPS.update(
    recip=torch.reciprocal,
    powf=torch.pow,
    powi=torch.pow,
    powf_scalar=lambda x, s: x**s,
    powi_scalar=lambda x, s: x**s,
    powi_int=lambda x, exponent: x ** ints(exponent).to(x.dtype),
    max_pair=torch.maximum,
    min_pair=torch.minimum,
    clamp=torch.clamp,
    clamp_min=lambda x, s: x.clamp(min=s),
    clamp_max=lambda x, s: x.clamp(max=s),
    to_device=torch.clone,
    # Activations.
    gelu_approximate=lambda x: F.gelu(x, approximate="tanh"),
    log_sigmoid=F.logsigmoid,
    hard_swish=F.hardswish,
    hard_sigmoid=lambda x, alpha, beta: (alpha * x + beta).clamp(0, 1),
    leaky_relu=lambda x, s: F.leaky_relu(x, s),
    softplus=lambda x, s: F.softplus(x, s, threshold=80),
    elu=lambda x, s: F.elu(x, s),
    celu=lambda x, s: F.celu(x, s),
    thresholded_relu=lambda x, s: F.threshold(x, s, 0),
    hard_shrink=lambda x, s: F.hardshrink(x, s),
    soft_shrink=lambda x, s: F.softshrink(x, s),
    shrink=lambda x, s, bias: (x - bias * x.sign()).masked_fill(x.abs() <= s, 0),
    quiet_softmax=lambda x, dim: (
        torch.cat([x, x.new_zeros(x.sum(dim, True).shape)], dim).softmax(dim).narrow(dim, 0, x.shape[dim])
    ),
    cross_entropy_with_logits=lambda x, p: -(x.log_softmax(-1) * p).sum(-1).mean().reshape(1),
    layer_norm=lambda x, gamma, beta, eps: F.layer_norm(x, x.shape[-1:], gamma, beta, eps),
    # Reductions and orderings.
    max_abs=lambda x: x.abs().max().reshape(1),
    max_dim=lambda x, dim: x.max(dim, True).values,
    min_dim=lambda x, dim: x.min(dim, True).values,
    max_abs_dim=lambda x, dim: x.abs().max(dim, True).values,
    median=lambda x, dim: x.median(dim, True).values,
    var=lambda x, dim: x.var(dim, keepdim=True),
    var_bias=lambda x, dim: x.var(dim, correction=0, keepdim=True),
    cummax=lambda x, dim: x.cummax(dim).values,
    cummin=lambda x, dim: x.cummin(dim).values,
    sort=lambda x, dim: x.sort(dim=dim, stable=True).values,
    sort_descending=lambda x, dim: x.sort(dim=dim, stable=True, descending=True).values,
    topk=lambda x, k, dim: x.topk(k, dim).values,
    # Linear algebra.
    linear=lambda x, w, b: F.linear(x, w.T, b),
    dot=lambda a, b: a.dot(b).reshape(1),
    cross=torch.linalg.cross,
    outer=lambda a, b: a[:, :, None] * b[:, None, :],
    matvec=lambda m, v: (m @ v[..., None])[..., 0],
    diag=lambda x: x.diagonal(0, -2, -1),
    trace=lambda x: x.diagonal(0, -2, -1).sum(-1, True),
    det=torch.linalg.det,
    lu=lambda x: list(torch.linalg.lu(x)[1:]),
    cov=lambda x, dim, correction: torch.atleast_2d(torch.cov(x if dim else x.T, correction=correction)),
    lp_norm=lambda x, s, dim: torch.linalg.vector_norm(x, float(s), dim, True),
    vector_normalize=lambda x, s, dim, eps: F.normalize(x, s, dim, eps),
    cosine_similarity=lambda a, b, dim: F.cosine_similarity(a, b, dim).unsqueeze(dim),
    # Layout and indexing.
    reshape=lambda x, shape: x.reshape(shape),
    expand=lambda x, shape: x.expand(shape),
    transpose=lambda x: x.mT,
    swap_dims=lambda x, dim, dim2: x.transpose(dim, dim2),
    permute=lambda x, axes: x.permute(axes),
    flip=lambda x, axes: x.flip(axes),
    unfold=lambda x, dim, size, step: x.unfold(dim, size, step),
    repeat=lambda x, times: x.repeat(times),
    repeat_dim=lambda x, dim, times: torch.cat([x] * times, dim),
    roll_dim=lambda x, shift, dim: x.roll(-shift, dim),  # Burn rolls the other way.
    narrow=lambda x, dim, start, length: x.narrow(dim, start, length),
    cat=lambda *xs, dim: torch.cat(xs, dim),
    stack=lambda *xs, dim: torch.stack(xs, dim),
    split=lambda x, size, dim: list(x.split(size, dim)),
    slice=lambda x, ranges: x[sliced(x, ranges)],
    slice_assign=lambda x, value, ranges: x.index_put(sliced(x, ranges), value),
    slice_fill=lambda x, ranges, s: x.index_put(sliced(x, ranges), x.new_tensor(s)),
    gather=lambda x, dim, indices: x.gather(dim, ints(indices)),
    scatter=lambda x, value, dim, indices, update: x.scatter_add(dim, ints(indices), value),
    select=lambda x, dim, indices: x.index_select(dim, ints(indices)),
    select_assign=lambda x, value, dim, indices, update: x.index_add(dim, ints(indices), value),
    take=lambda x, dim, indices: x[:, ints(indices)] if dim else x[ints(indices)],
    gather_nd=lambda x, indices: x[ints(indices).unbind(-1)],
    mask_where=lambda x, value, mask: torch.where(ints(mask).bool(), value, x),
    mask_fill=lambda x, mask, s: torch.where(ints(mask).bool(), float(s), x),
    embedding=lambda w, indices: F.embedding(ints(indices), w),
    # Windows.
    unfold4d=lambda x, kernel, **options: F.unfold(x, kernel, **options),
    adaptive_avg_pool1d=lambda x, size: F.adaptive_avg_pool1d(x, size),
    adaptive_avg_pool2d=lambda x, size: F.adaptive_avg_pool2d(x, size),
    affine_grid_2d=lambda theta, shape: F.affine_grid(theta, shape, align_corners=True),
    # Signals.
    rfft=lambda x, dim, n: parts(torch.fft.rfft(x, n, dim)),
    cfft=lambda re, im, dim, n: parts(torch.fft.fft(torch.complex(re, im), n, dim)),
    irfft=lambda re, im, dim, n: torch.fft.irfft(torch.complex(re, im), n, dim),
)


def convolution(function: Function) -> Function:
    def apply(
        x: Tensor, w: Tensor, b: Tensor | None, padding: list[int], padding_end: list[int] | None = None, **options: Any
    ) -> Tensor:
        pairs = zip(reversed(padding), reversed(padding_end or padding), strict=True)
        return function(F.pad(x, [p for pair in pairs for p in pair]), w, b, **options)

    return apply


def transposed(function: Function) -> Function:
    return lambda x, w, b, padding_out, **options: function(x, w, b, output_padding=padding_out, **options)


for _n in "123":
    OPS[f"conv{_n}d"] = convolution(getattr(F, f"conv{_n}d"))
    OPS[f"conv_transpose{_n}d"] = transposed(getattr(F, f"conv_transpose{_n}d"))
for _name in "max_pool1d max_pool2d avg_pool1d avg_pool2d".split():
    OPS[_name] = partial(lambda f, x, kernel, **options: f(x, kernel, **options), getattr(F, _name))
for _name in "max_dim min_dim median sort sort_descending topk max_pool1d max_pool2d".split():
    OPS[_name + "_with_indices"] = OPS[_name]


def parts(z: Tensor) -> list[Tensor]:
    return [z.real, z.imag]


def sliced(x: Tensor, ranges: list[list[Any]]) -> tuple[Tensor, ...]:
    """In Burn a negative step walks the same range `start..end` from its far end."""
    axes = [list(range(n))[start:end][::step] for n, (start, end, step) in zip(x.shape, ranges, strict=True)]
    return torch.meshgrid([torch.tensor(a, dtype=torch.long) for a in axes], indexing="ij")


@op
def cast(x: Tensor, dtype: str) -> Tensor:
    """Half types round; `f32` and `f64` both stand for the precision of the run."""
    return x.to({"f16": torch.float16, "bf16": torch.bfloat16}.get(dtype, x.dtype)).to(x.dtype)


@op
def pad(x: Tensor, padding: list[list[int]], mode: str, s: float | None = None) -> Tensor:
    if mode == "Constant":
        return F.pad(x, [p for pair in reversed(padding) for p in pair], value=s)
    for dim, pair in enumerate(padding):
        line = torch.arange(x.shape[dim], dtype=torch.float64)[None]
        x = x.index_select(dim, F.pad(line, pair, {"Reflect": "reflect", "Edge": "replicate"}[mode])[0].long())
    return x


@op
def scatter_nd(x: Tensor, value: Tensor, indices: Json, update: str) -> Tensor:
    at = ints(indices).unbind(-1)
    if update in ("Add", "Assign"):
        return x.index_put(at, value, accumulate=update == "Add")
    return x.index_put(at, {"Mul": torch.mul, "Min": torch.minimum, "Max": torch.maximum}[update](x[at], value))


@op
def interpolate(x: Tensor, size: list[int], mode: str, align_corners: bool) -> Tensor:
    if mode != "Lanczos3":
        return F.interpolate(x, size, mode=mode.lower(), align_corners=None if mode == "Nearest" else align_corners)

    def weights(n: int, m: int) -> Tensor:
        at = torch.arange(m, dtype=x.dtype)
        at = at * (n - 1) / max(m - 1, 1) if align_corners else (at + 0.5) * n / m - 0.5
        d = at[:, None] - torch.arange(n)
        w = d.sinc() * (d / 3).sinc() * (d.abs() < 3)
        return w / w.sum(1, True)

    return weights(x.shape[2], size[0]) @ x @ weights(x.shape[3], size[1]).T


def pixels(image: Tensor, y: Tensor, x: Tensor) -> Tensor:
    """`image[n, :, y[n, ...], x[n, ...]]`, zero outside."""
    n, c, h, w = image.shape
    inside = (0 <= y) & (y < h) & (0 <= x) & (x < w)
    at = (y.clamp(0, h - 1) * w + x.clamp(0, w - 1)).long().reshape(n, 1, -1).expand(n, c, -1)
    return image.flatten(2).gather(2, at).reshape(n, c, *y.shape[1:]) * inside[:, None]


def bilinear(image: Tensor, y: Tensor, x: Tensor) -> Tensor:
    y0, x0 = y.detach().floor(), x.detach().floor()
    corners = itertools.product([(y0, 1 - (y - y0)), (y0 + 1, y - y0)], [(x0, 1 - (x - x0)), (x0 + 1, x - x0)])
    return sum(pixels(image, yi, xi) * (wy * wx)[:, None] for (yi, wy), (xi, wx) in corners)


@op
def grid_sample_2d(image: Tensor, grid: Tensor, mode: str, padding_mode: str, align_corners: bool) -> Tensor:
    def coordinate(g: Tensor, n: int) -> Tensor:
        low, high = (0, n - 1) if align_corners else (-0.5, n - 0.5)
        if padding_mode == "Reflection":
            g = 1 - ((g + 1).remainder(4) - 2).abs()
        at = low + (g + 1) / 2 * (high - low)
        return at if padding_mode == "Zeros" else at.clamp(0, n - 1)

    y, x = coordinate(grid[..., 1], image.shape[2]), coordinate(grid[..., 0], image.shape[3])
    out = bilinear(image, y, x) if mode == "Bilinear" else pixels(image, y.round(), x.round())
    if mode == "Bilinear":
        assert torch.allclose(
            out, F.grid_sample(image, grid, "bilinear", padding_mode.lower(), align_corners), atol=1e-4
        )
    return out


@op
def deform_conv2d(
    x: Tensor,
    offset: Tensor,
    w: Tensor,
    mask: Tensor | None,
    b: Tensor | None,
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    groups: int,
    offset_groups: int,
) -> Tensor:
    """As torchvision defines it: offsets are (dy, dx) per offset group and kernel position."""
    (n, _, oh, ow), (kh, kw) = offset.shape, w.shape[2:]
    offset = offset.reshape(n, offset_groups, kh, kw, 2, oh, ow)

    def base(axis: int, k: int, o: int) -> Tensor:
        return torch.arange(k)[:, None] * dilation[axis] + torch.arange(o) * stride[axis] - padding[axis]

    ys = offset[:, :, :, :, 0] + base(0, kh, oh)[:, None, :, None]
    xs = offset[:, :, :, :, 1] + base(1, kw, ow)[None, :, None, :]
    columns = torch.stack([bilinear(part, ys[:, g], xs[:, g]) for g, part in enumerate(x.chunk(offset_groups, 1))], 1)
    if mask is not None:
        columns = columns * mask.reshape(n, offset_groups, 1, kh, kw, oh, ow)
    out = w.reshape(groups, w.shape[0] // groups, -1) @ columns.reshape(n, groups, -1, oh * ow)
    return out.reshape(n, -1, oh, ow) + (0 if b is None else b[:, None, None])


@op
def attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    bias: Tensor | None,
    scale: float | None,
    softcap: float | None,
    is_causal: bool,
    mask: Json | None = None,
) -> Tensor:
    """True in `mask` hides a key, the causal mask is aligned bottom right, a row with no key gives 0."""
    scores = q @ k.mT * (scale or 1 / math.sqrt(q.shape[-1]))
    if softcap:
        scores = softcap * (scores / softcap).tanh()
    hidden = ints(mask).bool() if mask else torch.zeros(scores.shape, dtype=torch.bool)
    if is_causal:
        hidden = hidden | torch.ones_like(hidden).triu(k.shape[2] - q.shape[2] + 1)
    if bias is not None:
        scores = scores + bias
    blind = hidden.all(-1, True)
    return (scores.masked_fill(hidden & ~blind, -math.inf).softmax(-1) * ~blind) @ v


@op
def ctc_loss(log_probs: Tensor, targets: Json, input_lengths: Json, target_lengths: Json, blank: int) -> Tensor:
    """PyTorch's own gradient presumes a `log_softmax` upstream; this one is the true derivative."""
    labels, frames, lengths = ints(targets), ints(input_lengths), ints(target_lengths)
    losses = []
    for i in range(len(labels)):
        path = [blank] + [s for label in labels[i, : lengths[i]].tolist() for s in (label, blank)]
        move = torch.eye(len(path), dtype=log_probs.dtype)
        for j in range(1, len(path)):
            move[j - 1, j] = 1
            if j > 1 and path[j] != path[j - 2]:
                move[j - 2, j] = 1
        alpha = torch.eye(len(path), dtype=log_probs.dtype)[0]
        for t in range(frames[i]):
            alpha = (alpha @ move) * log_probs[t, i, path].exp()
        losses.append(-alpha[-2:].sum().log())
    out = torch.stack(losses)
    assert torch.allclose(out, F.ctc_loss(log_probs, labels, frames, lengths, blank, "none"), atol=1e-4)
    return out


@op
def stft(x: Tensor, window: Tensor | None, n: int, hop: int, center: bool) -> Tensor:
    window = x.new_ones(n) if window is None else window
    return torch.view_as_real(torch.stft(x, n, hop, window=window, center=center, return_complex=True)).transpose(1, 2)


@op
def istft(z: Tensor, window: Tensor | None, n: int, hop: int, center: bool) -> Tensor:
    window = z.new_ones(n) if window is None else window
    return torch.istft(torch.complex(z[..., 0], z[..., 1]).mT, n, hop, window=window, center=center)


def orientation(vectors: Tensor) -> Tensor:
    """The sign of the largest entry of each column."""
    return vectors.gather(-2, vectors.abs().argmax(-2, keepdim=True)).sign().detach()


@op
def linalg_cholesky(a: Tensor) -> Tensor:
    """Of `a` plus four on the diagonal, which is positive definite for entries within one."""
    factor: Tensor = torch.linalg.cholesky((a + a.mT) / 2 + 4 * torch.eye(a.shape[-1], dtype=a.dtype))
    return factor


@op
def linalg_solve(a: Tensor, b: Tensor) -> Tensor:
    """PyTorch would take some right sides for a batch of vectors."""
    solution: Tensor = torch.linalg.inv(a) @ b
    return solution


@op
def linalg_solve_triangular(a: Tensor, b: Tensor, upper: bool) -> Tensor:
    solution: Tensor = torch.linalg.solve_triangular(a, b, upper=upper)
    return solution


@op
def linalg_slogdet(a: Tensor) -> list[Tensor]:
    """A singular matrix is refused, as by backburn."""
    if (torch.linalg.matrix_rank(a) < a.shape[-1]).any():
        raise RuntimeError("the matrix is singular")
    return [part.unsqueeze(-1) for part in torch.linalg.slogdet(a)]


@op
def linalg_eigh(a: Tensor) -> list[Tensor]:
    values, vectors = torch.linalg.eigh((a + a.mT) / 2)
    return [values, vectors * orientation(vectors)]


@op
def linalg_svd(a: Tensor) -> list[Tensor]:
    u, values, vt = torch.linalg.svd(a, full_matrices=False)
    return [u * orientation(u), values, vt * orientation(u).mT]
