"""Long loops with light bodies, which XLA launches trip by trip. Each forgets its past, so errors do not add up."""

from typing import Any

import jax
import jax.numpy as jnp
from program import TF32_TOLERANCE, Normal, Program, matrix


def gated_recurrence(small: bool) -> Program:
    length, batch, width = (4, 2, 8) if small else (2048, 8, 1024)

    def gated_recurrence(gates: Any, inputs: Any) -> Any:
        def advance(state: Any, step: Any) -> Any:
            keep = jax.nn.sigmoid(step[0])
            state = keep * state + (1 - keep) * step[1]
            return state, state

        return jax.lax.scan(advance, jnp.zeros((batch, width)), (gates, inputs))

    return Program(gated_recurrence, (Normal((length, batch, width)),) * 2)


def kepler_orbits(small: bool) -> Program:
    count = 8 if small else 1 << 18

    def solve(mean_anomaly: Any, logit: Any) -> Any:
        """Newton's method. The last step is so small that one more or less does not show."""
        eccentricity = 0.8 * jax.nn.sigmoid(logit)

        def improve(state: Any) -> Any:
            anomaly, _, count = state
            step = (anomaly - eccentricity * jnp.sin(anomaly) - mean_anomaly) / (1 - eccentricity * jnp.cos(anomaly))
            return anomaly - step, jnp.abs(step), count + 1

        start = (mean_anomaly + eccentricity * jnp.sin(mean_anomaly), jnp.float32(1), 0)
        return jax.lax.while_loop(lambda state: (state[1] > 1e-4) & (state[2] < 50), improve, start)[0]

    def kepler_orbits(mean_anomalies: Any, logits: Any) -> Any:
        return jax.vmap(solve)(mean_anomalies, logits)

    return Program(kepler_orbits, (Normal((count,)), Normal((count,))))


def hidden_markov(small: bool) -> Program:
    length, batch, states = (4, 2, 4) if small else (1024, 256, 16)

    def hidden_markov(transition_logits: Any, emissions: Any) -> Any:
        transitions = jax.nn.log_softmax(transition_logits)

        def advance(belief: Any, emission: Any) -> Any:
            joint = jax.nn.logsumexp(belief[:, :, None] + transitions, axis=1) + emission
            evidence = jax.nn.logsumexp(joint, axis=1)
            return joint - evidence[:, None], evidence

        return jax.lax.scan(advance, jnp.full((batch, states), -jnp.log(states)), emissions)

    return Program(hidden_markov, (Normal((states, states)), Normal((length, batch, states))))


def small_gru(small: bool) -> Program:
    length, batch, width = (4, 2, 8) if small else (512, 128, 32)

    def small_gru(weights: Any, inputs: Any) -> Any:
        def advance(state: Any, projected: Any) -> Any:
            reset_in, update_in, new_in = jnp.split(projected, 3, axis=1)
            reset, update, new = jnp.split(state @ weights, 3, axis=1)
            keep = jax.nn.sigmoid(update_in + update)
            state = keep * state + (1 - keep) * jnp.tanh(new_in + jax.nn.sigmoid(reset_in + reset) * new)
            return state, state

        return jax.lax.scan(advance, jnp.zeros((batch, width)), inputs)

    arguments = (matrix(width, 3 * width), Normal((length, batch, 3 * width)))
    return Program(small_gru, arguments, tolerance=TF32_TOLERANCE)


def kalman_filters(small: bool) -> Program:
    length, batch = (4, 2) if small else (512, 4096)

    def track(readings: Any) -> Any:
        """A position, its speed and its acceleration, of which the first is measured."""
        motion = jnp.eye(3) + 0.1 * jnp.eye(3, k=1)

        def advance(state: Any, reading: Any) -> Any:
            mean, covariance = motion @ state[0], motion @ state[1] @ motion.T + 0.01 * jnp.eye(3)
            gain = covariance[:, 0] / (covariance[0, 0] + 1)
            mean += gain * (reading - mean[0])
            return (mean, covariance - jnp.outer(gain, covariance[0])), mean

        return jax.lax.scan(advance, (jnp.zeros(3), jnp.eye(3)), readings)

    def kalman_filters(readings: Any) -> Any:
        with jax.default_matmul_precision("highest"):
            return jax.vmap(track)(readings)

    return Program(kalman_filters, (Normal((batch, length)),))
