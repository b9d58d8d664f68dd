"""The models of `benches/workloads`, and the PINN, on PyTorch's fused ops. Their sizes follow from the tensors."""

import math
from collections.abc import Callable

import layers
import torch
import torch.nn.functional as F
from layers import layer_norm, linear, through
from supply import Supply
from torch import Tensor

Loss = Callable[[], Tensor]

# The tensors of a classifier's last layer, and those of a layer norm.
HEAD = NORM = 2


def chain(supply: Supply, ops: int = 1000) -> Loss:
    start, w = supply.take_many(2)

    def loss() -> Tensor:
        x = start
        for _ in range(ops // 4):
            x = -(x * w + 0.01) + w
        return x.sum()

    return loss


def mlp(supply: Supply) -> Loss:
    (x, y), hidden, head = supply.take_many(2), supply.blocks(linear, HEAD), linear(supply)
    network = [part for layer in hidden for part in (layer, F.relu)]
    return lambda: F.cross_entropy(head(through(network, x)), y)


def transformer(supply: Supply) -> Loss:
    tokens, y, table = supply.take_many(3)
    network = [*supply.blocks(lambda supply: layers.encoder_layer(supply, causal=True), HEAD), linear(supply)]
    return lambda: F.cross_entropy(through(network, F.embedding(tokens, table)).flatten(0, 1), y)


def gpt2(supply: Supply, head_size: int = 64) -> Loss:
    tokens, y, table, positions = supply.take_many(4)
    heads = table.shape[1] // head_size
    network = [*supply.blocks(lambda supply: layers.encoder_layer(supply, True, heads), NORM), layer_norm(supply)]

    def loss() -> Tensor:
        x = through(network, F.embedding(tokens, table) + positions[: tokens.shape[1]])
        return F.cross_entropy(F.linear(x.flatten(0, 1), table), y)

    return loss


def resnet(supply: Supply) -> Loss:
    (images, y), (stem, *units) = supply.take_many(2), supply.blocks(layers.conv_batch_norm, HEAD)
    head = linear(supply)

    def loss() -> Tensor:
        x = F.relu(stem(images))
        for first, second in zip(units[::2], units[1::2], strict=True):
            x = F.relu(second(F.relu(first(x))) + x)
        return F.cross_entropy(head(x.mean((2, 3))), y)

    return loss


def lstm(supply: Supply) -> Loss:
    x, y = supply.take_many(2)
    admit, forget, emit, update = ([supply.take(transposed) for transposed in (True, False) * 2] for _ in range(4))
    head, zeros = linear(supply), torch.zeros(1, len(x), len(admit[0]))

    def loss() -> Tensor:
        # The kernel behind `nn.LSTM` takes the four gates in one piece.
        w_input, b_input, w_state, b_state = map(torch.cat, zip(admit, forget, update, emit, strict=True))
        options = {"num_layers": 1, "dropout": 0.0, "train": True, "bidirectional": False, "batch_first": True}
        states, *_ = torch.lstm(x, (zeros, zeros), (w_input, w_state, b_input, b_state), has_biases=True, **options)
        return F.cross_entropy(head(states.flatten(0, 1)), y)

    return loss


def embedding(supply: Supply) -> Loss:
    *tokens, table = supply.take_many(4)

    def loss() -> Tensor:
        anchor, near, far = (F.embedding(each, table).mean(1) for each in tokens)
        return (anchor * (far - near)).tanh().mean()

    return loss


def slices(supply: Supply) -> Loss:
    table = supply.take()
    return lambda: sum(table[row : row + 1].square().sum() for row in range(len(table)))


def lora(supply: Supply) -> Loss:
    data = supply.take()
    blocks = supply.blocks(
        lambda supply: [layer_norm(supply), layers.adapted(supply), F.gelu, layers.adapted(supply)], 0
    )

    def loss() -> Tensor:
        x = data
        for block in blocks:
            x = x + through(block, x)
        return x.square().mean()

    return loss


def llama(supply: Supply) -> Loss:
    tokens, y, table = supply.take_many(3)
    position = layers.rotary(tokens.shape[1], table.shape[1] // layers.HEADS)
    blocks = supply.blocks(lambda supply: layers.llama_block(supply, position), 2)
    norm, head = layers.rms_norm(supply), layers.projection(supply)
    return lambda: F.cross_entropy(head(norm(through(blocks, F.embedding(tokens, table)))).flatten(0, 1), y)


def vit(supply: Supply) -> Loss:
    images, y, kernel, bias, class_token, positions = supply.take_many(6)
    encoder = supply.blocks(lambda supply: layers.encoder_layer(supply, causal=False), NORM + HEAD)
    norm, head = layer_norm(supply), linear(supply)

    def loss() -> Tensor:
        patches = F.conv2d(images, kernel, bias, stride=kernel.shape[-1]).flatten(2).transpose(1, 2)
        x = torch.cat([class_token.expand(len(images), 1, -1), patches], 1) + positions
        return F.cross_entropy(head(norm(through(encoder, x))[:, 0]), y)

    return loss


def unet(supply: Supply) -> Loss:
    noisy, clean = supply.take_many(2)
    stages = supply.blocks(lambda supply: [f for _ in range(2) for f in (layers.conv_group_norm(supply), F.silu)], HEAD)
    (kernel, bias), depth = supply.take_many(2), len(stages) // 2

    def loss() -> Tensor:
        x, skips = noisy, []
        for stage in stages[:depth]:
            skips.append(through(stage, x))
            x = F.max_pool2d(skips[-1], 2)
        x = through(stages[depth], x)
        for stage in stages[depth + 1 :]:
            x = through(stage, torch.cat([F.interpolate(x, scale_factor=2), skips.pop()], 1))
        return F.mse_loss(F.conv2d(x, kernel, bias), clean)

    return loss


def graph(supply: Supply) -> Loss:
    features, y, sources, targets, degrees = supply.take_many(5)
    rounds = supply.blocks(lambda supply: (linear(supply), linear(supply), linear(supply), layer_norm(supply)), HEAD)
    head = linear(supply)

    def loss() -> Tensor:
        x = features
        for send, receive, update, norm in rounds:
            messages = F.relu(send(x).index_select(0, sources) + receive(x).index_select(0, targets))
            means = torch.zeros_like(x).index_add(0, targets, messages) / degrees
            x = norm(x + F.relu(update(torch.cat([x, means], 1))))
        return F.cross_entropy(head(x), y)

    return loss


def audio(supply: Supply) -> Loss:
    (noisy, clean, window), (first, second, last) = supply.take_many(3), supply.blocks(linear, 0)

    def log_power(bins: Tensor) -> Tensor:
        return (bins.real.square() + bins.imag.square() + 1.0).log()

    def loss() -> Tensor:
        bins = torch.fft.rfft(noisy * window)
        denoised = torch.fft.irfft(bins * through([log_power, first, F.relu, second, F.relu, last, F.sigmoid], bins))
        spectra = (log_power(torch.fft.rfft(signal * window)) for signal in (denoised, clean))
        return F.mse_loss(denoised, clean) + F.mse_loss(*spectra)

    return loss


def pinn(supply: Supply, diffusivity: float = 0.05) -> Loss:
    points, hidden, head = supply.take_many(2), supply.blocks(linear, HEAD), linear(supply)
    network = [part for layer in hidden for part in (layer, torch.tanh)]

    def loss() -> Tensor:
        x, t = (column.detach().requires_grad_() for column in points)
        correction = head(through(network, torch.cat([x, t], 1) * 4.0 - 2.0))
        u = (x * math.pi).sin() + (x * (3 * math.pi)).sin() * 0.5 + t * x * (1.0 - x) * 4.0 * correction
        u_x, u_t = torch.autograd.grad(u.sum(), (x, t), create_graph=True)
        (u_xx,) = torch.autograd.grad(u_x.sum(), x, create_graph=True)
        return (u_t - u_xx * diffusivity).square().mean()

    return loss


def likelihood(supply: Supply) -> Loss:
    distances, identity, y, logs = supply.take_many(4)

    def loss() -> Tensor:
        precision, signal, noise = logs.exp()
        factor = torch.linalg.cholesky((distances * -precision).exp() * signal + identity * noise)
        whitened: Tensor = torch.linalg.solve_triangular(factor, y, upper=False)
        return whitened.square().sum() * 0.5 + torch.diagonal(factor).log().sum()

    return loss


WORKLOADS: dict[str, Callable[[Supply], Loss]] = {
    "chain-tracked": chain,
    "chain-untracked": chain,
    "mlp-tiny": mlp,
    "mlp-784": mlp,
    "transformer": transformer,
    "transformer-adamw": transformer,
    "resnet": resnet,
    "lstm": lstm,
    "embedding": embedding,
    "slices": slices,
    "lora": lora,
    "llama": llama,
    "vit": vit,
    "unet": unet,
    "graph": graph,
    "audio": audio,
    "distilgpt2": gpt2,
    "pinn": pinn,
    "likelihood": likelihood,
}

# Those whose step ends with AdamW.
OPTIMIZED = ["transformer-adamw"]

# Those that `torch.compile` is tried on. It refuses the LSTM, and has no code for the complex numbers of Llama.
COMPILED = ["mlp-tiny", "mlp-784", "transformer", "resnet", "lora", "vit", "unet", "graph"]
