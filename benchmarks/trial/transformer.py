"""A decoder with rotary attention and gated feed-forward layers, in bf16: its training, optimiser and decoding."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
from layers import mean_cross_entropy, rms_normalize
from program import BF16_TOLERANCE, Indices, Normal, Program, gain, matrix


@dataclasses.dataclass(frozen=True)
class Sizes:
    layers: int
    heads: int
    head_width: int
    vocabulary: int
    batch: int
    length: int

    @property
    def width(self) -> int:
        return self.heads * self.head_width


SMALL = Sizes(layers=1, heads=2, head_width=16, vocabulary=96, batch=2, length=16)
FULL = Sizes(layers=2, heads=16, head_width=64, vocabulary=16384, batch=8, length=1024)


def weights_of(sizes: Sizes, dtype: Any) -> dict[str, Any]:
    width = sizes.width
    layer = {
        "attention_gain": gain(width, dtype),
        "qkv": matrix(width, 3 * width, dtype),
        "out": matrix(width, width, dtype),
        "feed_gain": gain(width, dtype),
        "up": matrix(width, 6 * width, dtype),
        "down": matrix(3 * width, width, dtype),
    }
    embedding = Normal((sizes.vocabulary, width), dtype, deviation=width**-0.5)
    return {"embedding": embedding, "layers": [layer] * sizes.layers, "final_gain": gain(width, dtype)}


def rotate(x: Any, positions: Any) -> Any:
    half = x.shape[-1] // 2
    angles = positions[:, None, None] * 10000.0 ** (-jnp.arange(half) / half)
    low, high, cos, sin = x[..., :half], x[..., half:], jnp.cos(angles), jnp.sin(angles)
    return jnp.concatenate([low * cos - high * sin, low * sin + high * cos], -1).astype(x.dtype)


def project(layer: Any, x: Any, positions: Any, heads: int) -> tuple[Any, Any, Any]:
    qkv = (rms_normalize(x, layer["attention_gain"]) @ layer["qkv"]).reshape(*x.shape[:2], 3, heads, -1)
    return rotate(qkv[:, :, 0], positions), rotate(qkv[:, :, 1], positions), qkv[:, :, 2]


def attend_and_feed(layer: Any, x: Any, positions: Any, queries: Any, keys: Any, values: Any) -> Any:
    scores = jnp.einsum("bqhd,bkhd->bhqk", queries, keys).astype(jnp.float32) * queries.shape[-1] ** -0.5
    scores = jnp.where(jnp.arange(keys.shape[1]) <= positions[:, None], scores, -1e30)
    mixed = jnp.einsum("bhqk,bkhd->bqhd", jax.nn.softmax(scores).astype(x.dtype), values)
    x = x + mixed.reshape(x.shape) @ layer["out"]
    gate, hidden = jnp.split(rms_normalize(x, layer["feed_gain"]) @ layer["up"], 2, -1)
    return x + (jax.nn.silu(gate) * hidden) @ layer["down"]


def logits_of(weights: Any, x: Any) -> Any:
    return rms_normalize(x, weights["final_gain"]) @ weights["embedding"].T


def adam_state(weights: Any) -> tuple[Any, Any, Any]:
    """The weights and both moments. The second is kept well above zero, where an update would be ill-conditioned."""
    first = jax.tree.map(lambda each: Normal(each.shape, deviation=1e-5), weights)
    second = jax.tree.map(lambda each: Normal(each.shape, mean=1e-6, deviation=1e-7), weights)
    return weights, first, second


def clipped_adam(state: Any, gradients: Any, step: Any) -> Any:
    weights, first, second = state
    norm = jnp.sqrt(sum(jnp.sum(each**2) for each in jax.tree.leaves(gradients)))
    gradients = jax.tree.map(lambda each: each / jnp.maximum(norm, 1), gradients)
    first = jax.tree.map(lambda moment, gradient: 0.9 * moment + 0.1 * gradient, first, gradients)
    second = jax.tree.map(lambda moment, gradient: 0.99 * moment + 0.01 * gradient**2, second, gradients)
    rate = 1e-2 * jnp.sqrt(1 - 0.99 ** (step + 1)) / (1 - 0.9 ** (step + 1))
    weights = jax.tree.map(lambda w, m, v: w - rate * (m / (jnp.sqrt(v) + 1e-8) + 0.01 * w), weights, first, second)
    return weights, first, second


def adam(small: bool) -> Program:
    weights = weights_of(SMALL if small else dataclasses.replace(FULL, layers=8, heads=8), jnp.float32)
    return Program(clipped_adam, (adam_state(weights), weights, Indices((), 1000)), donated=(0,))


def train_step(small: bool) -> Program:
    sizes = SMALL if small else FULL

    def loss(weights: Any, tokens: Any) -> Any:
        weights = jax.tree.map(lambda each: each.astype(jnp.bfloat16), weights)
        x, positions = weights["embedding"][tokens[:, :-1]], jnp.arange(sizes.length)
        for layer in weights["layers"]:
            x = attend_and_feed(layer, x, positions, *project(layer, x, positions, sizes.heads))
        return mean_cross_entropy(logits_of(weights, x), tokens[:, 1:])

    def train_step(state: Any, tokens: Any, step: Any) -> Any:
        value, gradients = jax.value_and_grad(loss)(state[0], tokens)
        return clipped_adam(state, gradients, step), value

    tokens = Indices((sizes.batch, sizes.length + 1), sizes.vocabulary)
    arguments = adam_state(weights_of(sizes, jnp.float32)), tokens, Indices((), 1000)
    return Program(train_step, arguments, donated=(0,), tolerance=BF16_TOLERANCE)


def decode(small: bool) -> Program:
    sizes, steps = (SMALL, 3) if small else (FULL, 32)

    # The tokens are given: if they were sampled, one rounding could send the two sides down different paths.
    def decode(weights: Any, caches: Any, tokens: Any, start: Any) -> Any:
        def next_token(caches: Any, token_and_position: Any) -> Any:
            token, position = token_and_position
            x, updated = weights["embedding"][token][:, None], []
            for layer, cache in zip(weights["layers"], caches, strict=True):
                queries, *new = project(layer, x, position[None], sizes.heads)
                pairs = zip(cache, new, strict=True)
                updated.append(tuple(jax.lax.dynamic_update_slice_in_dim(*pair, position, 1) for pair in pairs))
                x = attend_and_feed(layer, x, position[None], queries, *updated[-1])
            return updated, jax.nn.log_softmax(logits_of(weights, x[:, 0]).astype(jnp.float32))

        return jax.lax.scan(next_token, caches, (tokens, start + jnp.arange(steps)))

    cache = Normal((sizes.batch, sizes.length, sizes.heads, sizes.head_width), jnp.bfloat16)
    tokens, start = Indices((steps, sizes.batch), sizes.vocabulary), Indices((), sizes.length - steps)
    arguments = weights_of(sizes, jnp.bfloat16), [(cache, cache)] * sizes.layers, tokens, start
    return Program(decode, arguments, donated=(1,), tolerance=BF16_TOLERANCE)
