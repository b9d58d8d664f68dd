"""Models of `benches/workloads` in plain JAX. Each takes the tensors of the Burn model, in its order."""

from collections import deque
from collections.abc import Callable

import jax.numpy as jnp
from jax import Array, lax, nn

Tensors = deque[Array]

EPSILON = 1e-5
HEADS = 4

# The tensors of a classifier's last layer, and those of a layer norm.
HEAD = NORM = 2


def take(tensors: Tensors, count: int) -> Tensors:
    return deque(tensors.popleft() for _ in range(count))


def linear(tensors: Tensors, x: Array) -> Array:
    weight, bias = take(tensors, 2)
    return x @ weight + bias


def normalized(tensors: Tensors, x: Array, axes: tuple[int, ...] = (-1,)) -> Array:
    gamma, beta = take(tensors, 2)
    return (x - x.mean(axes, keepdims=True)) * lax.rsqrt(x.var(axes, keepdims=True) + EPSILON) * gamma + beta


def cross_entropy(logits: Array, y: Array) -> Array:
    return -jnp.take_along_axis(nn.log_softmax(logits.reshape(len(y), -1)), y[:, None], 1).mean()


def encoder_layer(tensors: Tensors, x: Array, causal: bool) -> Array:
    attention, feed, feed_norm, attention_norm = (take(tensors, count) for count in (8, 4, NORM, NORM))
    normed = normalized(attention_norm, x)
    query, key, value = (linear(attention, normed).reshape(*x.shape[:2], HEADS, -1) for _ in range(3))
    x = x + linear(attention, nn.dot_product_attention(query, key, value, is_causal=causal).reshape(x.shape))
    hidden = nn.gelu(linear(feed, normalized(feed_norm, x)), approximate=False)
    return x + linear(feed, hidden)


def mlp(tensors: Tensors) -> Array:
    x, y = take(tensors, 2)
    while len(tensors) > HEAD:
        x = nn.relu(linear(tensors, x))
    return cross_entropy(linear(tensors, x), y)


def transformer(tensors: Tensors) -> Array:
    tokens, y, table = take(tensors, 3)
    x = table[tokens]
    while len(tensors) > HEAD:
        x = encoder_layer(tensors, x, causal=True)
    return cross_entropy(linear(tensors, x), y)


def resnet(tensors: Tensors) -> Array:
    def unit(x: Array) -> Array:
        kernel, norm, _statistics = tensors.popleft(), take(tensors, NORM), take(tensors, 2)
        x = lax.conv_general_dilated(x, kernel, (1, 1), "SAME", dimension_numbers=("NHWC", "OIHW", "NHWC"))
        return normalized(norm, x, (0, 1, 2))

    images, y = take(tensors, 2)
    x = nn.relu(unit(images.transpose(0, 2, 3, 1)))
    while len(tensors) > HEAD:
        x = nn.relu(unit(nn.relu(unit(x))) + x)
    return cross_entropy(linear(tensors, x.mean((1, 2))), y)


def lstm(tensors: Tensors) -> Array:
    (x, y), gates = take(tensors, 2), [take(tensors, 4) for _ in range(4)]
    w_input, b_input, w_state, b_state = (jnp.concatenate(each, -1) for each in zip(*gates, strict=True))

    def cell(carry: tuple[Array, Array], driven: Array) -> tuple[tuple[Array, Array], Array]:
        admit, forget, emit, update = jnp.split(driven + carry[0] @ w_state, 4, 1)
        memory = nn.sigmoid(forget) * carry[1] + nn.sigmoid(admit) * jnp.tanh(update)
        state = nn.sigmoid(emit) * jnp.tanh(memory)
        return (state, memory), state

    zeros = jnp.zeros((len(x), len(w_state)))
    _, states = lax.scan(cell, (zeros, zeros), x.swapaxes(0, 1) @ w_input + b_input + b_state)
    return cross_entropy(linear(tensors, states.swapaxes(0, 1)), y)


def lora(tensors: Tensors) -> Array:
    def adapted(x: Array) -> Array:
        base, (a, b) = linear(tensors, x), take(tensors, 2)
        return base + x @ a @ b * 2.0

    x = tensors.popleft()
    while tensors:
        x = x + adapted(nn.gelu(adapted(normalized(tensors, x)), approximate=False))
    return jnp.square(x).mean()


def vit(tensors: Tensors) -> Array:
    images, y, kernel, bias, class_token, positions = take(tensors, 6)
    patches = lax.conv(images, kernel, kernel.shape[2:], "VALID").reshape(len(images), len(kernel), -1)
    x = jnp.concatenate([class_token.repeat(len(images), 0), patches.swapaxes(1, 2) + bias], 1) + positions
    while len(tensors) > NORM + HEAD:
        x = encoder_layer(tensors, x, causal=False)
    features = normalized(tensors, x)[:, 0]
    return cross_entropy(linear(tensors, features), y)


WORKLOADS: dict[str, Callable[[Tensors], Array]] = {
    "mlp-tiny": mlp,
    "mlp-784": mlp,
    "transformer": transformer,
    "resnet": resnet,
    "lstm": lstm,
    "lora": lora,
    "vit": vit,
}
