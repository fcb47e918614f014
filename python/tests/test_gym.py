import math

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete
from gymnasium.utils.env_checker import check_env
from gymnasium.vector import AutoresetMode, SyncVectorEnv

import blocktree
from blocktree.gym import Env, VectorEnv

PORTS = {"action": "push", "observation": "state", "reward": "reward", "action_space": Discrete(2)}


@pytest.fixture
def cart_pole(project):
    return blocktree.load(project / "python" / "examples" / "cart_pole.yaml")


@pytest.mark.filterwarnings("ignore:.*(infinity|render modes)")
def test_it_passes_the_checker(cart_pole):
    check_env(Env(cart_pole, **PORTS))
    spaces = {"action_space": Box(-1, 1, (1,)), "observation_space": Box(-9, 9, (2,))}
    check_env(Env(cart_pole, action="shove", observation=["x", "angle"], reward="x", **spaces))


def test_an_episode_is_gymnasium_s_own_and_the_run_of_its_seed(cart_pole):
    env, peer = Env(cart_pole, **PORTS), gymnasium.make("CartPole-v1").unwrapped
    simulation = cart_pole.start(seed=7)
    first, _ = env.reset(seed=7)
    peer.reset()
    peer.state = first
    terminated = False
    while not terminated:
        observation, reward, terminated, truncated, _ = env.step(1)
        wanted = peer.step(1)
        assert observation == pytest.approx(wanted[0], abs=1e-6)
        assert (reward, terminated, truncated) == wanted[1:4]
        simulation["push"] = 1
        simulation.step()
        assert observation.tolist() == simulation["state"].tolist()


@pytest.mark.parametrize("mode", list(AutoresetMode))
@pytest.mark.parametrize("count", [3, 70])
def test_a_vector_is_gymnasium_s_vector_of_lone_ones(cart_pole, mode, count):
    model = cart_pole.changed(until=0.4)
    ours = VectorEnv(model, count, autoreset_mode=mode, **PORTS)
    theirs = SyncVectorEnv([lambda: Env(model, **PORTS)] * count, autoreset_mode=mode)
    assert np.array_equal(ours.reset(seed=5)[0], theirs.reset(seed=5)[0])
    endings = np.zeros(2)
    for actions in np.random.default_rng(1).integers(0, 2, (70, count)):
        got, wanted = ours.step(actions), theirs.step(actions)
        assert all(map(np.array_equal, got[:4], wanted[:4]))
        assert got[4].keys() == wanted[4].keys()
        ended = got[2] | got[3]
        endings += got[2].sum(), got[3].sum()
        if "final_obs" in got[4]:
            assert np.array_equal(*(np.stack(it[4]["final_obs"][ended]) for it in (got, wanted)))
        if mode is AutoresetMode.DISABLED and ended.any():
            pair = (env.reset(options={"reset_mask": ended})[0] for env in (ours, theirs))
            assert np.array_equal(*pair)
    assert endings.all()
    assert np.array_equal(ours.reset()[0], theirs.reset()[0])


def test_gymnasium_can_make_them(cart_pole):
    entry_points = {"entry_point": Env, "vector_entry_point": VectorEnv}
    gymnasium.register("Pole-v0", kwargs=PORTS | {"model": cart_pole}, **entry_points)
    first, _ = gymnasium.make("Pole-v0").reset(seed=2)
    assert gymnasium.make_vec("Pole-v0", 5).reset(seed=0)[0][2].tolist() == first.tolist()


def test_environments_without_a_seed_differ(cart_pole):
    firsts = [Env(cart_pole, **PORTS).reset()[0] for _ in range(2)]
    firsts += [*VectorEnv(cart_pole, 2, **PORTS).reset()[0]]
    assert len({tuple(first) for first in firsts}) == 4


def test_a_signal_as_the_action_acts_in_its_own_step():
    source = {
        "solver": {"dt": 1, "until": math.inf},
        "params": {"gain": 1},
        "signals": {"u": "-x", "x": "integrator(gain * u)"},
    }
    ports = {"action": "u", "observation": "x", "reward": "x"}
    env = VectorEnv(source, 4, vary={"gain": [1, 2, 3, 4]}, **ports)
    env.reset()
    assert env.step(np.full((4, 1), 2.0))[1].tolist() == [2, 4, 6, 8]
    lone = Env(source, **ports)
    lone.reset(options={"params": {"gain": 5}})
    assert lone.step([2])[1] == 10


def test_a_failure_truncates_its_own_environment():
    source = {"variables": {"u": 1}, "signals": {"x": "integrator(sqrt(u))"}}
    ports = {"action": "u", "observation": "x", "reward": "x"}
    env = VectorEnv(source, 4, **ports)
    env.reset()
    with pytest.warns(RuntimeWarning, match="environment 2 has failed"):
        _, _, terminated, truncated, infos = env.step([[1], [1], [-1], [1]])
    assert (truncated.tolist(), terminated.any()) == ([False, False, True, False], False)
    assert isinstance(infos["error"][2], blocktree.RunError)
    assert env.step(1)[0][:, 0] == pytest.approx([0.02, 0.02, 0, 0.02])
    lone = Env(source, **ports)
    lone.reset()
    with pytest.raises(blocktree.RunError):
        lone.step(-1)


def test_misuse_is_refused(cart_pole):
    env = Env(cart_pole, **PORTS)
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step(0)
    env.reset()
    for action in 2, 0.5, [0, 1]:
        with pytest.raises(ValueError):
            env.step(action)
    with pytest.raises(blocktree.ModelError, match="one number"):
        Env(cart_pole, **PORTS | {"reward": "state"})
    with pytest.raises(ValueError, match="does not fit"):
        Env(cart_pole, **PORTS | {"action_space": Box(0, 1, (2,))})


def test_an_action_gives_all_of_a_signal_or_is_refused():
    source = {"solver": {"dt": 1}, "signals": {"u": "[1, 2]", "x": "integrator(u)", "r": "t"}}
    with pytest.raises(blocktree.ModelError, match="only a part of `u`"):
        Env(source, action="u[0]", observation="x", reward="r")
    env = Env(source, action=["u[1]", "u[0]"], observation="x", reward="r")
    env.reset()
    assert env.step([3, 5])[0].tolist() == [5, 3]


def test_a_param_as_the_action_does_not_outlast_its_episode():
    source = {
        "solver": {"dt": 1, "until": 1},
        "params": {"u": 0},
        "signals": {"x": "integrator(u, initial=u)"},
    }
    env = VectorEnv(source, 4, action="u", observation="x", reward="x", vary={"u": [1, 2, 3, 4]})
    for _ in range(2):
        assert env.reset(seed=0)[0][:, 0].tolist() == [1, 2, 3, 4]
        assert env.step(10)[0][:, 0].tolist() == [11, 12, 13, 14]
        assert env.step(20)[0][:, 0].tolist() == [1, 2, 3, 4]
        env.step(30)
