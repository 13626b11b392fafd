"""The trial's programs by name. Those without a matrix product compile soonest, and so come first."""

from collections.abc import Callable

import layers
import loops
import simulations
import transformer
from program import Program

PROGRAMS: dict[str, Callable[[bool], Program]] = {
    make.__name__: make
    for make in (
        layers.layer_norm,
        layers.residual_rms_norm,
        layers.group_norm,
        layers.cross_entropy,
        simulations.wave_stencil,
        simulations.selective_scan,
        simulations.molecular_dynamics,
        transformer.adam,
        loops.gated_recurrence,
        loops.kepler_orbits,
        loops.hidden_markov,
        loops.small_gru,
        loops.kalman_filters,
        layers.contrastive_loss,
        layers.checkpointed_mlp,
        transformer.decode,
        transformer.train_step,
    )
}
