"""What the trial runs: a JAX function, and a description of its random arguments."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

# The most by which the two sides may differ, as a share of an array's largest value. Fusion reorders sums, and a
# difference in the last bit can grow to a whole step of the next narrower type that a value is rounded to.
F32_TOLERANCE = 1e-4
TF32_TOLERANCE = 4e-3  # Four steps. A GPU rounds the operands of an f32 matrix product to this type.
BF16_TOLERANCE = 2**-5  # Four steps.


@dataclass(frozen=True)
class Normal:
    """An array of normally distributed floats."""

    shape: tuple[int, ...]
    dtype: Any = jnp.float32
    mean: Any = 0.0
    deviation: float = 1.0

    def draw(self, generator: Any) -> Any:
        return (self.mean + self.deviation * generator.standard_normal(self.shape, np.float32)).astype(self.dtype)


@dataclass(frozen=True)
class Indices:
    """An array of integers, uniform from zero to below `limit`."""

    shape: tuple[int, ...]
    limit: int
    dtype: Any = jnp.int32

    def draw(self, generator: Any) -> Any:
        return generator.integers(self.limit, size=self.shape, dtype=self.dtype)


def matrix(rows: int, columns: int, dtype: Any = jnp.float32) -> Normal:
    """Weights whose product with a vector keeps the vector's scale."""
    return Normal((rows, columns), dtype, deviation=rows**-0.5)


def gain(size: int, dtype: Any = jnp.float32) -> Normal:
    return Normal((size,), dtype, mean=1.0, deviation=0.1)


@dataclass(frozen=True)
class Program:
    function: Callable[..., Any]
    arguments: tuple[Any, ...]  # Pytrees of Normal and Indices.
    donated: tuple[int, ...] = ()
    tolerance: float = F32_TOLERANCE

    def lower(self, device: Any) -> Any:
        place = jax.sharding.SingleDeviceSharding(device)
        shapes = jax.tree.map(lambda each: jax.ShapeDtypeStruct(each.shape, each.dtype, sharding=place), self.arguments)
        return jax.jit(self.function, donate_argnums=self.donated).lower(*shapes)

    def draw(self, seed: int) -> Any:
        """The arguments, on the host, where drawing them compiles nothing."""
        generator = np.random.default_rng(seed)
        return jax.tree.map(lambda each: each.draw(generator), self.arguments)
