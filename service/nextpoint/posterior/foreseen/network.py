"""A neural network that maps a design and its results to a normal posterior.

Each point passes through the same layers, and their sum through two more, so that one network
serves designs of any size and order. It is trained on the cross entropy of simulated truths.
"""

import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from nextpoint.arrays import Floats
from nextpoint.model.backends import Value
from nextpoint.model.model import Model
from nextpoint.model.programs import Program
from nextpoint.posterior.foreseen.clouds import Clouds, Normals, shares_of, spreads
from nextpoint.posterior.foreseen.results import Results, Sequel
from nextpoint.posterior.particles import Particles

TRAINING_STEPS = 3000
_WIDTH, _RATE, _CHUNK, _POINTS_IN_A_BATCH = 32, 0.01, 100, 512
# Examples come in rounds of so many designs and truths. Other draws stand beside the truths.
_ROUNDS, _DESIGNS, _TRUTHS, _DRAWS = 64, 16, 16, 128


class Shape(NamedTuple):
    features: int
    parameters: int

    def layers(self) -> list[tuple[int, int]]:
        """The last row of each is its bias."""
        outputs = self.parameters * (self.parameters + 1)
        sizes = self.features, _WIDTH, _WIDTH, _WIDTH, _WIDTH
        return [(size + 1, _WIDTH) for size in sizes[:-1]] + [(_WIDTH + 1, outputs)]


def _forward(xp: Value, shape: Shape, weights: Value, features: Value) -> tuple[Value, Value]:
    """From [..., points, features] to the mean and an upper root of the precision, in whitened
    coordinates. The first feature is the point's share in the sum, which is zero for padding."""
    ends = np.cumsum([math.prod(layer) for layer in shape.layers()])
    parts = zip(xp.split(weights, ends[:-1]), shape.layers(), strict=True)
    *hidden, last = (part.reshape(layer) for part, layer in parts)
    state, size = features, shape.parameters
    for number, layer in enumerate(hidden):
        if number == 2:
            state = (state * features[..., :1]).sum(axis=-2)
        state = xp.tanh(state @ layer[:-1] + layer[-1])
    outputs = state @ last[:-1] + last[-1]
    square = outputs[..., size:].reshape(*outputs.shape[:-1], size, size)
    scales = xp.exp(xp.diagonal(square, 0, -2, -1))[..., None]
    return outputs[..., :size], scales * (xp.triu(square, 1) + np.eye(size, dtype=np.float32))


def _cross_entropy(shape: Shape, weights: Value, batch: tuple[Value, Value, Value]) -> Value:
    """Averaged over a posterior with the given mean and covariance."""
    features, means, covariances = batch
    mean, upper = _forward(jnp, shape, weights, features)
    misses = means - mean
    scatter = covariances + misses[:, :, None] * misses[:, None]
    squares = (upper[:, :, :, None] * upper[:, :, None] * scatter[:, None]).sum(axis=(1, 2, 3))
    return (squares / 2 - jnp.log(jnp.diagonal(upper, 0, 1, 2)).sum(axis=1)).mean()


def _train(shape: Shape, state: Value, first: Value, rates: Value, *batches: Value) -> Value:
    """`state` holds the weights and Adam's two moments, after `first` steps."""
    adam = optax.scale_by_adam(b2=0.99)

    def step(carried: Value, inputs: Value) -> tuple[Value, None]:
        (weights, moments), (rate, *batch) = carried, inputs
        slopes = jax.grad(partial(_cross_entropy, shape))(weights, tuple(batch))
        # One far result must not undo the rest.
        slopes = jnp.nan_to_num(slopes / jnp.maximum(jnp.linalg.norm(slopes) / 10, 1))
        direction, moments = adam.update(slopes, moments)
        return (weights - rate * direction, moments), None

    start = state[0], optax.ScaleByAdamState(first.astype(jnp.int32), state[1], state[2])
    (weights, moments), _ = jax.lax.scan(step, start, (rates, *batches))
    return jnp.stack([weights, moments.mu, moments.nu])


@lru_cache(maxsize=16)
def _trainer(shape: Shape, batch: int, points: int) -> Program:
    size, count = shape.parameters, sum(map(math.prod, shape.layers()))
    examples = [(points, shape.features), (size,), (size, size)]
    shapes = (3, count), (), (_CHUNK,), *((_CHUNK, batch, *each) for each in examples)
    return Program(partial(_train, shape), *shapes, dtype=np.float32)


def _raw_features(model: Model, centre: Floats, results: Results) -> Floats:
    """[designs, truths, points, features]: the conditions, the readings, whether they are censored,
    and how far they are from what typical parameters predict."""
    designs, points, responses, truths = results.values.shape
    conditions = results.conditions.transpose(2, 0, 1, 3)
    shape = conditions.shape[1:]
    laws = model.distributions(centre, conditions.reshape(len(conditions), 1, math.prod(shape)))
    usual = [law.family.centre(*law.arguments) + np.zeros((1, math.prod(shape))) for law in laws]
    expected = np.reshape(usual, (responses, *shape)).transpose(1, 2, 0, 3)
    spread = np.broadcast_to(results.conditions, (designs, points, len(conditions), truths))
    parts = spread, results.values, results.kinds, results.values - expected
    return np.nan_to_num(np.concatenate(parts, axis=2).transpose(0, 3, 1, 2), posinf=0, neginf=0)


@dataclass(frozen=True, eq=False)
class Network:
    model: Model
    present: Particles
    # The usual value and spread of each raw feature, and each point's share in the sum.
    middles: Floats
    scales: Floats
    share: float
    weights: Floats

    @property
    def shape(self) -> Shape:
        return Shape(len(self.middles) + 1, len(self.present.positions))

    def features(self, raw: Floats) -> Floats:
        scaled = np.arcsinh((raw - self.middles) / self.scales)
        return np.concatenate([np.full_like(raw[..., :1], self.share), scaled], -1, dtype="float32")

    def normals(self, results: Results) -> Normals:
        """One posterior for each design and truth, in that order."""
        features = self.features(_raw_features(self.model, _typical(self.present), results))
        features = features.reshape(math.prod(features.shape[:2]), *features.shape[2:])
        mean, upper = _forward(np, self.shape, self.weights, features)
        centre, root = self.present.moments
        means, roots = centre + mean @ root.T, root @ np.linalg.inv(upper)
        return Normals(np.ones((len(mean), 1)), means[:, None], roots[:, None])


def _typical(present: Particles) -> Floats:
    return np.quantile(present.theta[:, ::8], 0.5, axis=1, method="lower", keepdims=True)


def trained(
    sequel: Sequel,
    present: Particles,
    pool: Floats,
    points: int,
    steps: int,
    rng: np.random.Generator,
    stop: Callable[[], bool],
) -> Network:
    """For designs of up to so many points from the pool."""
    rounds = []
    for examples in _examples(sequel, present, pool, points, rng):
        rounds.append(examples)
        if len(rounds) == _ROUNDS or stop():
            break
    every = np.concatenate([raw.reshape(-1, raw.shape[-1]) for raw, _, _ in rounds])
    middles, longest = np.median(every, axis=0), rounds[0][0].shape[1]
    scales = np.abs(every - middles).mean(axis=0)
    network = Network(
        sequel.model, present, middles, np.where(scales > 0, scales, 1), longest**-0.5, every[:0]
    )
    # Sizes are rounded up to a power of two, so that few programs are ever compiled.
    padded = 2 ** math.ceil(math.log2(longest))
    features = np.concatenate(
        [
            np.pad(network.features(raw), [(0, 0), (0, padded - raw.shape[1]), (0, 0)])
            for raw, _, _ in rounds
        ]
    )
    targets = [np.concatenate([each[i] for each in rounds], dtype="float32") for i in (1, 2)]
    batch = max(_POINTS_IN_A_BATCH // padded, 16)
    train, layers = _trainer(network.shape, batch, padded), network.shape.layers()
    # A last layer of zeros starts the network at the present posterior.
    start = [rng.normal(0, rows**-0.5, rows * columns) for rows, columns in layers]
    state = np.zeros((3, sum(map(len, start))), np.float32)
    state[0, : -len(start[-1])] = np.concatenate(start[:-1])
    for first in range(0, steps, _CHUNK):
        done = np.minimum((first + np.arange(_CHUNK)) / steps, 1)
        rates = (_RATE * np.cos(done * math.pi / 2) ** 2).astype(np.float32)
        chosen = rng.integers(len(features), size=(_CHUNK, batch))
        state = train(state, np.float32(first), rates, *(x[chosen] for x in (features, *targets)))
        if stop():
            break
    return replace(network, weights=state[0])


def _examples(
    sequel: Sequel, present: Particles, pool: Floats, points: int, rng: np.random.Generator
) -> Iterator[tuple[Floats, Floats, Floats]]:
    """Raw features, with the whitened mean and covariance of the truth given them.

    The truth is equally likely to have been any of a round's draws. Weighting them all by their
    likelihood leaves the expected loss as it is, and takes most of its noise away.
    """
    model, (centre, root) = sequel.model, present.moments
    for number in itertools.count():
        # Some rounds have smaller designs, as a search meets them on its way.
        size = int(rng.integers(1, points + 1)) if number % 4 == 3 else points
        designs = pool[rng.integers(len(pool), size=(_DESIGNS, size))]
        chosen = rng.permutation(present.pick(_DRAWS, rng))
        theta = present.theta.take(chosen, 1)
        white = np.linalg.solve(root, present.positions.take(chosen, 1) - centre[:, None])
        levels = rng.uniform(1e-12, 1, (sequel.levels_needed(size), _TRUTHS))
        results = sequel.simulate(designs, theta[:, :_TRUTHS], levels)
        crossed = [results.of(index).crossed(model, theta).T for index in range(_DESIGNS)]
        clouds = Clouds(white[:, None], theta[:, None], shares_of(np.concatenate(crossed)))
        raw = _raw_features(model, _typical(present), results)
        yield (
            raw.reshape(-1, *raw.shape[2:]),
            clouds.weights @ white.T,
            spreads(clouds.positions, clouds, diagonal=False),
        )
