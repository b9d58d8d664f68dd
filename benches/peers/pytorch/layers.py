"""burn-nn's layers in PyTorch's terms. Each takes its tensors in the order of the Burn module's fields."""

from collections.abc import Callable, Iterable

import torch
import torch.nn.functional as F
from supply import Supply
from torch import Tensor

Layer = Callable[[Tensor], Tensor]

EPSILON = 1e-5
HEADS = 4


def through(layers: Iterable[Layer], x: Tensor) -> Tensor:
    for layer in layers:
        x = layer(x)
    return x


def linear(supply: Supply) -> Layer:
    weight, bias = supply.take(transposed=True), supply.take()
    return lambda x: F.linear(x, weight, bias)


def projection(supply: Supply) -> Layer:
    weight = supply.take(transposed=True)
    return lambda x: F.linear(x, weight)


def layer_norm(supply: Supply) -> Layer:
    gamma, beta = supply.take_many(2)
    return lambda x: F.layer_norm(x, gamma.shape, gamma, beta, EPSILON)


def rms_norm(supply: Supply) -> Layer:
    gamma = supply.take()
    return lambda x: F.rms_norm(x, gamma.shape, gamma, EPSILON)


def conv_batch_norm(supply: Supply) -> Layer:
    kernel, gamma, beta, mean, variance = supply.take_many(5)
    return lambda x: F.batch_norm(F.conv2d(x, kernel, padding=1), mean, variance, gamma, beta, training=True)


def conv_group_norm(supply: Supply, groups: int = 4) -> Layer:
    kernel, bias, gamma, beta = supply.take_many(4)
    return lambda x: F.group_norm(F.conv2d(x, kernel, bias, padding=1), groups, gamma, beta)


def adapted(supply: Supply) -> Layer:
    """A frozen linear layer with a trained adapter."""
    base, a, b = linear(supply), projection(supply), projection(supply)
    return lambda x: base(x) + b(a(x)) * 2.0


def attention(
    supply: Supply, kind: Callable[[Supply], Layer], causal: bool, position: Layer | None = None, heads: int = HEADS
) -> Layer:
    """Self-attention with projections of one `kind`. Keys and values may have fewer heads than queries."""
    query, key, value, output = (kind(supply) for _ in range(4))

    def forward(x: Tensor) -> Tensor:
        size = x.shape[-1] // heads
        q, k, v = (layer(x).unflatten(-1, (-1, size)).transpose(1, 2) for layer in (query, key, value))
        if position:
            q, k = position(q), position(k)
        mixed = F.scaled_dot_product_attention(q, k, v, is_causal=causal, enable_gqa=k.shape != q.shape)
        return output(mixed.transpose(1, 2).flatten(2))

    return forward


def encoder_layer(supply: Supply, causal: bool, heads: int = HEADS) -> Layer:
    attend, up, down = attention(supply, linear, causal, heads=heads), linear(supply), linear(supply)
    feed_norm, attention_norm = layer_norm(supply), layer_norm(supply)

    def forward(x: Tensor) -> Tensor:
        x = x + attend(attention_norm(x))
        return x + down(F.gelu(up(feed_norm(x))))

    return forward


def rotary(seq: int, size: int) -> Layer:
    """Turns each adjacent pair of features by an angle that grows with the position."""
    angles = torch.outer(torch.arange(seq), 10_000.0 ** -(torch.arange(0, size, 2) / size))
    turns = torch.polar(torch.ones_like(angles), angles)
    return lambda x: torch.view_as_real(torch.view_as_complex(x.unflatten(-1, (-1, 2))) * turns).flatten(-2)


def llama_block(supply: Supply, position: Layer) -> Layer:
    attention_norm, attend = rms_norm(supply), attention(supply, projection, True, position)
    feed_norm, gate, up, down = rms_norm(supply), projection(supply), projection(supply), projection(supply)

    def forward(x: Tensor) -> Tensor:
        x = x + attend(attention_norm(x))
        normed = feed_norm(x)
        return x + down(F.silu(gate(normed)) * up(normed))

    return forward
