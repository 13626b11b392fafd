"""Norms, losses and other layers, each with its gradient. `small` gives sizes that a processor runs at once."""

from typing import Any

import jax
import jax.numpy as jnp
from program import BF16_TOLERANCE, TF32_TOLERANCE, Indices, Normal, Program, gain, matrix


def normalize(x: Any, axes: int | tuple[int, ...] = -1) -> Any:
    centered = x.astype(jnp.float32) - x.mean(axes, jnp.float32, keepdims=True)
    return centered * jax.lax.rsqrt(jnp.mean(centered**2, axes, keepdims=True) + 1e-5)


def rms_normalize(x: Any, scale: Any) -> Any:
    wide = x.astype(jnp.float32)
    return (wide * jax.lax.rsqrt(jnp.mean(wide**2, -1, keepdims=True) + 1e-6) * scale).astype(x.dtype)


def mean_cross_entropy(logits: Any, labels: Any) -> Any:
    return -jnp.take_along_axis(jax.nn.log_softmax(logits.astype(jnp.float32)), labels[..., None], -1).mean()


def layer_norm(small: bool) -> Program:
    rows, width = (16, 64) if small else (16384, 2048)

    def layer_norm(x: Any, scale: Any, bias: Any, cotangent: Any) -> Any:
        y, pull_back = jax.vjp(lambda x, scale, bias: normalize(x) * scale + bias, x, scale, bias)
        return y, pull_back(cotangent)

    return Program(layer_norm, (Normal((rows, width)), gain(width), Normal((width,)), Normal((rows, width))))


def residual_rms_norm(small: bool) -> Program:
    rows, width = (16, 64) if small else (8192, 4096)

    def residual_rms_norm(x: Any, update: Any, scale: Any, cotangents: Any) -> Any:
        y, pull_back = jax.vjp(
            lambda x, update, scale: (x + update, rms_normalize(x + update, scale)), x, update, scale
        )
        return y, pull_back(cotangents)

    rows_of = Normal((rows, width), jnp.bfloat16)
    return Program(residual_rms_norm, (rows_of, rows_of, gain(width), (rows_of, rows_of)), tolerance=BF16_TOLERANCE)


def group_norm(small: bool) -> Program:
    images, side, channels, groups = (2, 4, 16, 4) if small else (32, 64, 256, 32)

    def layer(x: Any, scale: Any) -> Any:
        grouped = x.reshape(images, side * side, groups, channels // groups)
        return jax.nn.silu(normalize(grouped, (1, 3)).reshape(x.shape) * scale)

    def group_norm(x: Any, scale: Any, cotangent: Any) -> Any:
        y, pull_back = jax.vjp(layer, x, scale)
        return y, pull_back(cotangent)

    pixels = Normal((images, side, side, channels))
    return Program(group_norm, (pixels, gain(channels), pixels))


def cross_entropy(small: bool) -> Program:
    rows, classes = (16, 96) if small else (2048, 32000)

    def cross_entropy(logits: Any, labels: Any) -> Any:
        return jax.value_and_grad(mean_cross_entropy)(logits, labels)

    return Program(cross_entropy, (Normal((rows, classes), deviation=2.0), Indices((rows,), classes)))


def contrastive_loss(small: bool) -> Program:
    pairs, width = (16, 32) if small else (4096, 512)

    def loss(images: Any, texts: Any) -> Any:
        images, texts = (each / jnp.linalg.norm(each, axis=-1, keepdims=True) for each in (images, texts))
        logits = 14 * images @ texts.T
        return jnp.mean(jax.nn.logsumexp(logits, 0) + jax.nn.logsumexp(logits, 1) - 28 * jnp.sum(images * texts, -1))

    def contrastive_loss(images: Any, texts: Any) -> Any:
        return jax.value_and_grad(loss, (0, 1))(images, texts)

    return Program(contrastive_loss, (Normal((pairs, width)), Normal((pairs, width))), tolerance=TF32_TOLERANCE)


def checkpointed_mlp(small: bool) -> Program:
    rows, width, depth = (16, 32, 2) if small else (16384, 512, 4)

    def block(x: Any, scale: Any, weights: Any) -> Any:
        return x + jax.nn.gelu((normalize(x) * scale) @ weights)

    def loss(blocks: Any, x: Any, targets: Any) -> Any:
        for each in blocks:
            x = jax.checkpoint(block)(x, *each)
        return jnp.mean((x - targets) ** 2)

    def checkpointed_mlp(blocks: Any, x: Any, targets: Any) -> Any:
        return jax.value_and_grad(loss)(blocks, x, targets)

    blocks = [(gain(width), matrix(width, width))] * depth
    return Program(checkpointed_mlp, (blocks, Normal((rows, width)), Normal((rows, width))), tolerance=TF32_TOLERANCE)
