"""Programs that step through time. Each is stable over its steps, so that rounding errors stay small."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from program import Normal, Program


def wave_stencil(small: bool) -> Program:
    side, steps = (16, 3) if small else (4096, 20)

    def wave_stencil(field: Any, previous: Any, speed: Any) -> Any:
        def advance(_: Any, fields: Any) -> Any:
            now, before = fields
            padded = jnp.pad(now, 1)
            laplacian = padded[2:, 1:-1] + padded[:-2, 1:-1] + padded[1:-1, 2:] + padded[1:-1, :-2] - 4 * now
            return 2 * now - before + speed**2 * laplacian, now

        field, previous = jax.lax.fori_loop(0, steps, advance, (field, previous))
        return field, previous, jnp.mean((field - previous) ** 2)

    grid = Normal((side, side))
    return Program(wave_stencil, (grid, grid, Normal((side, side), mean=0.4, deviation=0.02)), donated=(0, 1))


def selective_scan(small: bool) -> Program:
    length, batch, width, states = (4, 2, 16, 4) if small else (256, 8, 2048, 16)

    def selective_scan(log_decay: Any, sequences: Any) -> Any:
        def advance(state: Any, inputs: Any) -> Any:
            x, interval, into, out_of = inputs
            interval = jax.nn.softplus(interval)[..., None]
            state = jnp.exp(-interval * jnp.exp(log_decay)) * state + interval * x[..., None] * into[:, None]
            return state, jnp.sum(state * out_of[:, None], -1) * jax.nn.silu(x)

        return jax.lax.scan(advance, jnp.zeros((batch, width, states)), sequences)

    wide, narrow = Normal((length, batch, width)), Normal((length, batch, states))
    return Program(selective_scan, (Normal((width, states)), (wide, wide, narrow, narrow)))


def molecular_dynamics(small: bool) -> Program:
    side, steps = (3, 2) if small else (16, 10)
    spacing, interval = 1.15, 2e-3
    box = side * spacing

    def energy(positions: Any) -> Any:
        """Lennard-Jones between all pairs in a periodic box. It fades smoothly to nothing at half the box."""
        apart = positions[:, None] - positions[None]
        apart -= box * jnp.round(apart / box)
        squared = jnp.sum(apart**2, -1) + jnp.eye(len(positions)) * box**2
        sixth = squared**-3
        return 2 * jnp.sum((sixth**2 - sixth) * jnp.maximum(1 - squared / (box / 2) ** 2, 0) ** 2)

    def molecular_dynamics(positions: Any, velocities: Any) -> Any:
        def leapfrog(state: Any, _: None) -> Any:
            positions, velocities = state
            potential, gradient = jax.value_and_grad(energy)(positions)
            velocities -= interval * gradient
            return (positions + interval * velocities, velocities), (potential, jnp.sum(velocities**2) / 2)

        return jax.lax.scan(leapfrog, (positions, velocities), length=steps)

    lattice = spacing * np.indices((side,) * 3).reshape(3, -1).T
    return Program(molecular_dynamics, (Normal(lattice.shape, mean=lattice, deviation=0.03), Normal(lattice.shape)))
