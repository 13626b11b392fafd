"""Writes a loss and its gradient as HLO, before and after a fix, for docs/tutorial.md."""

from pathlib import Path

import jax
import jax.numpy as jnp


def gathered(logits: jax.Array, labels: jax.Array) -> jax.Array:
    log_probs = jax.nn.log_softmax(logits)
    picked = jnp.take_along_axis(log_probs, labels[:, None], axis=1)
    return -picked.mean()


def masked(logits: jax.Array, labels: jax.Array) -> jax.Array:
    log_probs = jax.nn.log_softmax(logits)
    picked = jnp.where(jnp.arange(logits.shape[1]) == labels[:, None], log_probs, 0).sum(axis=1)
    return -picked.mean()


jax.config.update("jax_hlo_source_file_canonicalization_regex", ".*/")  # File names without their folders.
arguments = jax.ShapeDtypeStruct((8192, 16384), jnp.float32), jax.ShapeDtypeStruct((8192,), jnp.int32)
for loss in gathered, masked:
    lowered = jax.jit(jax.value_and_grad(loss)).lower(*arguments)
    Path(f"{loss.__name__}.hlo").write_text(lowered.as_text(dialect="hlo", debug_info=True))
