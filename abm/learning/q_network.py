"""The network behind the learner dqn. Only this module imports PyTorch."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise
from typing import Any, Final

import numpy as np
import torch
from torch.optim.adam import adam

from abm.kernels import Ints, Singles

# The defaults of torch.optim.Adam. Its function is used, as the class takes seconds to import.
ADAM: Final[dict[str, Any]] = {
    "beta1": 0.9,
    "beta2": 0.999,
    "eps": 1e-8,
    "weight_decay": 0.0,
    "amsgrad": False,
    "maximize": False,
    "fused": True,
}


def _forward(layers: Sequence[torch.Tensor], inputs: torch.Tensor) -> torch.Tensor:
    """Apply each matrix and bias in turn, with a ReLU between layers."""
    for first in range(0, len(layers), 2):
        inputs = torch.addmm(layers[first + 1], inputs.relu_() if first else inputs, layers[first])
    return inputs


@contextmanager
def _one_thread() -> Iterator[None]:
    """Threads only slow so small a network, and their number could change a sum's rounding."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


class QNetwork:
    """A perceptron from a state's features to each action's value, and its target copy.

    It is made of bare tensors: `torch.nn` would draw on PyTorch's global generator, and at this
    size its bookkeeping costs more than the arithmetic.
    """

    def __init__(self, widths: Sequence[int], rng: np.random.Generator) -> None:
        drawn = [
            rng.uniform(-1, 1, shape) / inputs**0.5
            for inputs, outputs in pairwise(widths)
            for shape in ((inputs, outputs), outputs)
        ]
        self._flat = torch.tensor(np.concatenate(drawn, axis=None), dtype=torch.float32)
        self._flat_target = self._flat.clone()
        # Each layer's matrix and then its bias, end to end. The tensors are views of it.
        self.weights: Singles = self._flat.numpy()

        def layers(flat: torch.Tensor) -> list[torch.Tensor]:
            parts = flat.split([array.size for array in drawn])
            return [part.view(array.shape) for part, array in zip(parts, drawn, strict=True)]

        self._online, self._target = layers(self._flat), layers(self._flat_target)
        self._tracked = [layer.detach().requires_grad_() for layer in self._online]
        zeros = torch.zeros_like(self._flat)
        self._adam: Any = [zeros], [zeros.clone()], [], [zeros.new_zeros(())]

    @_one_thread()
    def values(self, states: Singles) -> Singles:
        """Return Q(s, a), with a row for each state."""
        return _forward(self._online, torch.from_numpy(states)).numpy()

    @_one_thread()
    @torch.enable_grad()
    def fit(
        self,
        states: Singles,
        actions: Ints,
        rewards: Singles,
        next_states: Singles,
        gamma: float,
        learning_rate: float,
    ) -> None:
        """Take one Adam step on the Huber loss of Q(s, a) against r + γ max Q_target(s', ·)."""
        onward = _forward(self._target, torch.from_numpy(next_states)).amax(1, keepdim=True)
        wanted = torch.from_numpy(rewards[:, None]).add(onward, alpha=gamma)
        values = _forward(self._tracked, torch.from_numpy(states))
        taken = values.gather(1, torch.from_numpy(actions[:, None]))
        loss = torch.nn.functional.smooth_l1_loss(taken, wanted)
        gradient = torch.cat([part.ravel() for part in torch.autograd.grad(loss, self._tracked)])
        adam([self._flat], [gradient], *self._adam, lr=learning_rate, **ADAM)

    def update_target(self) -> None:
        self._flat_target.copy_(self._flat)
