"""Times a step of blocktree's environments against Gymnasium's own CartPole, with the resets that follow.

Prints the table of environments in docs/performance.md. It needs the Python package with its extra `gym`.
"""

from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np
from timing import ROOT, cpu_seconds

import blocktree.gym

MODEL = ROOT / "python" / "examples" / "cart_pole.yaml"
PORTS: dict[str, Any] = {
    "action": "push",
    "observation": "state",
    "reward": "reward",
    "action_space": gymnasium.spaces.Discrete(2),
}
STEPS_FOR_COUNT = {1: 20_000, 64: 3000, 4096: 500}
TURNS = 5


def environments(count: int) -> tuple[Any, Any]:
    if count == 1:
        return blocktree.gym.Env(MODEL, **PORTS), gymnasium.make("CartPole-v1").unwrapped
    theirs = gymnasium.make_vec("CartPole-v1", count, vectorization_mode="vector_entry_point")
    return blocktree.gym.VectorEnv(MODEL, count, **PORTS), theirs


def player(env: Any, count: int, steps: int) -> Callable[[], None]:
    actions = np.random.default_rng(1).integers(0, 2, (steps, count))
    plan = actions[:, 0].tolist() if count == 1 else list(actions)
    env.reset(seed=2)

    def play() -> None:
        for action in plan:
            _, _, terminated, truncated, _ = env.step(action)
            if count == 1 and (terminated or truncated):
                env.reset()

    return play


print("| environments | blocktree, ns | Gymnasium, ns | ratio |\n|---|---|---|---|")
for count, steps in STEPS_FOR_COUNT.items():
    players = [player(env, count, steps) for env in environments(count)]
    turns = [[cpu_seconds(play) for play in players] for _ in range(TURNS)]
    ours, theirs = 1e9 * np.min(turns, axis=0) / (steps * count)
    print(f"| {count:,} | {ours:.1f} | {theirs:.1f} | {ours / theirs:.2f} |")
