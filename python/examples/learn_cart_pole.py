"""Learns to balance the cart-pole, by the cross-entropy method over linear policies."""

from pathlib import Path

import numpy as np
from gymnasium.spaces import Discrete
from numpy.typing import NDArray

from blocktree.gym import VectorEnv

COUNT = 1024
ELITE = 32
GENERATIONS = 8

envs = VectorEnv(
    Path(__file__).with_name("cart_pole.yaml"),
    COUNT,
    action="push",
    observation="state",
    reward="reward",
    action_space=Discrete(2),
)


def returns(weights: NDArray[np.float64], seed: int) -> NDArray[np.float64]:
    """What each environment earns in one episode, under its own row of weights."""
    observations, _ = envs.reset(seed=seed)
    earned = np.zeros(COUNT)
    is_playing = np.ones(COUNT, bool)
    while is_playing.any():
        pushes = (observations * weights).sum(axis=1) > 0
        observations, rewards, terminated, truncated, _ = envs.step(pushes)
        earned += rewards * is_playing
        is_playing &= ~(terminated | truncated)
    return earned


draws = np.random.default_rng(0)
mean = np.zeros(4)
spread = np.ones(4)
for generation in range(GENERATIONS):
    weights = draws.normal(mean, spread, (COUNT, 4))
    earned = returns(weights, seed=generation * COUNT)
    print(f"generation {generation}: {earned.mean():.0f} steps")
    best = weights[np.argsort(earned)[-ELITE:]]
    mean = best.mean(axis=0)
    spread = best.std(axis=0)

print(
    f"the policy {mean.round(2)} lasts {returns(mean, seed=GENERATIONS * COUNT).mean():.0f} steps"
)
