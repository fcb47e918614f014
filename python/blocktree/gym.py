"""A model as an environment of Gymnasium, alone or by the thousand.

`stop_when` terminates an episode, and `until` truncates it. `reset(seed=s)` plays the model's run with
the seed `s`, and the episodes that follow take their seeds from that one.
"""

import dataclasses
import math
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

try:
    import gymnasium
except ModuleNotFoundError as error:
    error.msg = "blocktree.gym needs Gymnasium: pip install gymnasium"
    raise
from gymnasium import spaces
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import batch_space

from . import _native
from ._batch import Batch, instances
from ._model import Model, Source, load
from ._recipe import Names, listed, require_numbers

__all__ = ["Env", "VectorEnv"]

Array = NDArray[Any]
Info = dict[str, Any]
#: A model's seed is below this.
SEEDS = 2**53


@dataclasses.dataclass(frozen=True)
class Ports:
    """What one environment takes and gives."""

    action: list[str]
    observation: list[str]
    reward: str
    action_shape: tuple[int, ...]
    observation_shape: tuple[int, ...]
    #: The least and the greatest action, if it is one of some whole numbers.
    choices: tuple[int, int] | None


def _shape(model: _native.Model, names: list[str]) -> tuple[int, ...]:
    """One name keeps its shape. The elements of several follow each other."""
    shapes = [tuple(model.shape(name)) for name in names]
    if len(shapes) == 1 and shapes[0]:
        return shapes[0]
    return (sum(map(math.prod, shapes)),)


def _space(given: spaces.Space[Any] | None, shape: tuple[int, ...], what: str) -> spaces.Space[Any]:
    if given is None:
        return spaces.Box(-np.inf, np.inf, shape, np.float64)
    if given.shape is None:
        raise ValueError(f"the {what} is one array, so its space cannot be {given}")
    if math.prod(given.shape) != math.prod(shape):
        raise ValueError(f"the {what} has {math.prod(shape)} elements, which {given} does not fit")
    return given


class _Episodes:
    """What a lone environment and a vector of them have in common."""

    def __init__(
        self,
        model: Model | Source,
        action: Names,
        observation: Names,
        reward: str,
        action_space: spaces.Space[Any] | None,
        observation_space: spaces.Space[Any] | None,
    ) -> None:
        self.model = (model if isinstance(model, Model) else load(model))._native
        action = listed(action)
        observation = listed(observation)
        self.action_space = _space(action_space, _shape(self.model, action), "action")
        self.observation_space = _space(
            observation_space, _shape(self.model, observation), "observation"
        )
        choices = None
        if isinstance(action_space, spaces.Discrete):
            choices = (int(action_space.start), int(action_space.start + action_space.n - 1))
        self.ports = Ports(
            action,
            observation,
            reward,
            self.action_space.shape or (),
            self.observation_space.shape or (),
            choices,
        )
        self.is_float64 = self.observation_space.dtype == np.float64

    def cast(self, observations: Array) -> Array:
        return observations.astype(self.observation_space.dtype, copy=False)

    def numbers(self, seed: int | None, params: Mapping[str, object] | None) -> _native.Numbers:
        return require_numbers(self.model, params, None if seed is None else seed % SEEDS)


def _not_reset(_: object) -> Any:
    raise gymnasium.error.ResetNeeded("call `reset` before `step`")


class Env(gymnasium.Env[Any, Any]):
    """One environment. `action` and `observation` are a name or several, and `reward` is one.

    `reset(options={"params": {...}})` gives params other values, from that episode on.
    """

    def __init__(
        self,
        model: Model | Source,
        *,
        action: Names,
        observation: Names,
        reward: str,
        action_space: spaces.Space[Any] | None = None,
        observation_space: spaces.Space[Any] | None = None,
    ) -> None:
        episodes = _Episodes(model, action, observation, reward, action_space, observation_space)
        self._episodes = episodes
        self.action_space = episodes.action_space
        self.observation_space = episodes.observation_space
        each = instances(episodes.model, 1, None, None)
        self._native = _native.Batch.playing(episodes.model, episodes.ports, False, each)
        #: Its one instance, through which any other value is read or written.
        self.batch = Batch(self._native, episodes.model)
        self._play: Callable[[Any], Any] = _not_reset
        #: The generator that the seeds of the episodes stem from.
        self._seeded_by: np.random.Generator | None = None

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Any, Info]:
        super().reset(seed=seed)
        if seed is None and self.np_random is not self._seeded_by:
            seed = int(self.np_random.integers(SEEDS))
        self._seeded_by = self.np_random
        numbers = None
        if seed is not None or options:
            numbers = self._episodes.numbers(seed, (options or {}).get("params"))
        observations = self._native.reset([(0, numbers)])
        for error in self._native.errors().values():
            raise error
        self._play = self._native.play_one if self._episodes.is_float64 else self._play_and_cast
        return self._episodes.cast(observations)[0], {}

    def _play_and_cast(self, action: object) -> Any:
        observation, *rest = self._native.play_one(action)
        return self._episodes.cast(observation)[()], *rest

    def step(self, action: Any) -> tuple[Any, float, bool, bool, Info]:
        return self._play(action)  # type: ignore[no-any-return]


class VectorEnv(gymnasium.vector.VectorEnv[Array, Array, Array]):
    """So many environments, side by side in SIMD lanes. The arguments are those of `Env`.

    `vary` has a value for each environment under the name of each param that differs. An environment
    that fails is truncated, with a warning, and with its exception in `infos["error"]`.
    """

    def __init__(
        self,
        model: Model | Source,
        count: int | None = None,
        *,
        action: Names,
        observation: Names,
        reward: str,
        action_space: spaces.Space[Any] | None = None,
        observation_space: spaces.Space[Any] | None = None,
        vary: Mapping[str, ArrayLike] | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        num_envs: int = 1,
    ) -> None:
        # `gymnasium.make_vec` has its own name for the count.
        count = num_envs if count is None else count
        episodes = _Episodes(model, action, observation, reward, action_space, observation_space)
        self._episodes = episodes
        self.num_envs = count
        self.autoreset_mode = AutoresetMode(autoreset_mode)
        self.metadata = {"autoreset_mode": self.autoreset_mode, "render_modes": []}
        each = instances(episodes.model, count, vary, None)
        self.single_action_space = episodes.action_space
        self.single_observation_space = episodes.observation_space
        self.action_space = batch_space(episodes.action_space, count)
        self.observation_space = batch_space(episodes.observation_space, count)
        resets_itself = self.autoreset_mode is AutoresetMode.NEXT_STEP
        self._native = _native.Batch.playing(episodes.model, episodes.ports, resets_itself, each)
        #: The instances, through which any other value is read or written.
        self.batch = Batch(self._native, episodes.model)
        self._play: Callable[[Any], Any] = _not_reset
        self._is_seeded = np.zeros(count, bool)
        self._has_warned = False

    def _seeds(self, seed: int | Sequence[int | None] | None) -> list[int | None]:
        if seed is None:
            return [None] * self.num_envs
        if isinstance(seed, int | np.integer):
            super().reset(seed=int(seed))
            return list(range(seed, seed + self.num_envs))
        if len(seed) != self.num_envs:
            raise ValueError(f"`seed` needs a value for each of the {self.num_envs} environments")
        return list(seed)

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: Info | None = None
    ) -> tuple[Array, Info]:
        """Environment `i` gets `seed + i`. `options` may have a `reset_mask`, and `params` for all."""
        options = options or {}
        seeds = self._seeds(seed)
        mask = np.asarray(options.get("reset_mask", np.ones(self.num_envs, bool)))
        if mask.shape != (self.num_envs,) or mask.dtype != bool:
            raise ValueError("`reset_mask` needs True or False for each environment")
        chosen = []
        for at in np.flatnonzero(mask).tolist():
            own = seeds[at]
            if own is None and not self._is_seeded[at]:
                own = int(self.np_random.integers(SEEDS))
            chosen.append((at, self._episodes.numbers(own, options.get("params"))))
        observations = self._native.reset(chosen)
        self._is_seeded |= mask
        self._play = self._native.play
        return self._after_reset(observations), self._infos_of_failures()

    def _after_reset(self, observations: Array) -> Array:
        observations[list(self._native.errors())] = 0
        return self._episodes.cast(observations)

    def _infos_of_failures(self) -> Info:
        infos: Info = {}
        for at, error in self._native.errors().items():
            # Ctrl-C in a function is not the fault of its environment.
            if not isinstance(error, Exception):
                raise error
            if not self._has_warned:
                self._has_warned = True
                warnings.warn(f"environment {at} has failed:\n{error}", RuntimeWarning, 3)
            infos = self._add_info(infos, {"error": error}, at)
        return infos

    def step(self, actions: ArrayLike) -> tuple[Array, Array, Array, Array, Info]:
        observations, rewards, terminated, truncated, has_failures = self._play(actions)
        infos = self._infos_of_failures() if has_failures else {}
        if not self._episodes.is_float64:
            observations = self._episodes.cast(observations)
        if self.autoreset_mode is AutoresetMode.SAME_STEP:
            ended = np.flatnonzero(terminated | truncated).tolist()
            for at in ended:
                infos = self._add_info(infos, {"final_obs": observations[at], "final_info": {}}, at)
            if ended:
                observations = self._after_reset(self._native.reset([(at, None) for at in ended]))
        return observations, rewards, terminated, truncated, infos
