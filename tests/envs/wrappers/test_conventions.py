"""Environments that follow other libraries' habits, or slip, train rightly or are refused."""

import json
from dataclasses import dataclass

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium import spaces, wrappers

import rlrun
from rlrun.envs.mujoco.separate import SeparateCopies
from rlrun.sampling import collector, evaluation
from tests.envs.support import group
from tests.support import (
    TINY,
    assert_resumes_exactly,
    assert_same_run,
    cli,
    column,
    evaluate,
    needs_batch,
    refused,
    table,
    train,
)
from tests.toys import counters, id_of, toy
from tests.toys.carrying import Lamp

QUICK = ["algo=vpg", *TINY]


def idle_swimmer():
    timed = wrappers.TimeAwareObservation(gym.make("Swimmer-v5", max_episode_steps=7))
    return wrappers.TransformReward(timed, lambda _: 2.0)


def patched_swimmer():
    env = gym.make("Swimmer-v5", max_episode_steps=7)
    env.unwrapped._get_rew = lambda *_: (2.0, {})
    return env


@pytest.mark.parametrize("env", [idle_swimmer, patched_swimmer])
def test_a_task_that_the_user_has_changed_is_not_taken_for_the_original(env):
    assert column(train(*toy(env), "algo=nop", *TINY), "return_mean") == [14, 14]


@needs_batch
def test_the_fast_path_needs_every_layer_to_be_known():
    assert isinstance(group("Swimmer-v5", max_episode_length=7), SeparateCopies)
    for keys in ({"wrappers": [gym.Wrapper]}, {"frame_stack": 2}, {"frame_skip": 2}):
        assert not isinstance(group("Swimmer-v5", **keys), SeparateCopies)


class Seats(gym.Env):
    """Fill five seats. Choosing one that is taken is a foul."""

    observation_space = spaces.Box(0, 1, (5,))
    action_space = spaces.Discrete(5)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.empty, self.turns = np.ones(5, np.int8), 0
        return self.look(), {}

    def step(self, action):
        foul, self.empty[action], self.turns = not self.empty[action], 0, self.turns + 1
        return self.look(), -float(foul), self.turns == 5, False, self.notes()

    def look(self):
        return np.float32(self.empty)

    def notes(self):
        return {}


class ByMethod(Seats):
    def action_masks(self):
        return [bool(seat) for seat in self.empty]


class Masker(gym.Wrapper):
    def action_masks(self):
        return self.unwrapped.empty == 1


def by_wrapper():
    return Masker(Seats())


class ByKey(Seats):
    observation_space = spaces.Dict(
        seats=Seats.observation_space, action_mask=spaces.MultiBinary(5)
    )

    def look(self):
        return {"seats": super().look(), "action_mask": self.empty}


class OnlyAfterAStep(Seats):
    def notes(self):
        return {"action_mask": self.empty}


@pytest.mark.parametrize(
    ("env", "more"),
    [
        (ByMethod, []),
        (by_wrapper, ["env.frame_stack=2"]),
        (ByKey, []),
        (ByKey, ["env.frame_stack=2", "env.observation_keys=[seats]"]),
        (OnlyAfterAStep, []),
    ],
)
def test_no_masked_action_is_taken(env, more):
    run = train(*toy(env), *QUICK, *more)
    assert column(run, "return_mean") == [0, 0]
    assert evaluate(run, "--stochastic")["return_mean"] == 0


def test_a_loaded_policy_finds_its_mask_or_asks_for_it():
    policy = rlrun.load_policy(train(*toy(ByKey), *QUICK), trust=True)
    for seat in np.eye(5, dtype=np.int8):
        assert policy({"seats": np.ones(5), "action_mask": seat}) == seat.argmax()
    policy = rlrun.load_policy(train(*toy(ByMethod), *QUICK), trust=True)
    with pytest.raises(ValueError, match="needs its action mask"):
        policy(*ByMethod().reset())


def exported(run):
    import onnxruntime

    result = cli("export", run, "--trust", "--out=policy.onnx")
    assert result.status == 0, result.err
    return onnxruntime.InferenceSession("policy.onnx"), result.out


@pytest.mark.long
def test_an_exported_policy_heeds_its_mask():
    session, _ = exported(train(*toy(ByMethod), *QUICK))
    feed = {"observation": np.ones((5, 5), np.float32), "action_mask": np.eye(5, dtype=bool)}
    assert session.run(None, feed)[0].tolist() == [0, 1, 2, 3, 4]


BYTES = spaces.Box(0, 255, (6, 6), np.uint8)
SLIPS = {
    "shades": (BYTES, lambda lit: np.full((6, 6), 0.5), "holds 0.5, which is no uint8"),
    "overflow": (BYTES, lambda lit: np.full((6, 6), 300), "holds 300, which is no uint8"),
    "fraction": (spaces.Discrete(3), lambda lit: 1.5, "holds 1.5, which is no int64"),
    "counts": (spaces.Box(0, 9, (1,), np.int32), lambda lit: [0.25], "which is no int32"),
    "complex": (spaces.Box(0, 9, (1,)), lambda lit: [1j], "it is complex"),
    "clock": (spaces.Box(0, 9e9, (1,), np.float64), lambda lit: [2e9 + lit], "float32 cannot"),
}


class Slips(Lamp):
    def __init__(self, slip):
        self.observation_space, self.show, _ = SLIPS[slip]

    def light(self):
        super().light()
        return self.show(self.lit)


@pytest.mark.parametrize("stack", [1, 2])
@pytest.mark.parametrize("slip", SLIPS)
def test_a_cast_that_would_lose_the_value_is_refused(slip, stack):
    given = [f"env.kwargs.slip={slip}", f"env.frame_stack={stack}"]
    assert SLIPS[slip][-1] in refused(*toy(Slips), *QUICK, *given)


class Flags(Lamp):
    def __init__(self, form):
        self.form = form

    def step(self, action):
        observation, reward, ended, _, info = super().step(action)
        forms = {"dict": {"me": ended}, "pair": [ended, ended], "text": str(ended), "one": [ended]}
        return observation, reward, forms[self.form], None, info


@pytest.mark.parametrize("form", ["dict", "pair", "text"])
def test_an_ending_must_be_one_flag(form):
    message = refused(*toy(Flags), *QUICK, f"env.kwargs.form={form}")
    assert "terminated must be one true or false" in message


def test_a_flag_in_a_list_means_what_it_says():
    assert column(train(*toy(Flags), *QUICK, "env.kwargs.form=one"), "length_mean") == [4, 4]


class Differentiable(Lamp):
    def step(self, action):
        observation, reward, *flags, _ = super().step(action)
        one = torch.ones((), requires_grad=True)
        return one * torch.tensor(observation), one * reward, *flags, None


@pytest.mark.parametrize("more", [[], ["env.frame_skip=2", "env.frame_stack=2"]])
def test_tensors_with_gradients_and_no_info_train_as_arrays_do(more):
    assert_same_run(*(train(*toy(env), *QUICK, *more) for env in (Differentiable, Lamp)))


def normalised():
    return wrappers.NormalizeObservation(gym.make("Pendulum-v1"))


def normalised_and_clipped():
    env = wrappers.ClipAction(normalised())
    env.action_space = env.unwrapped.action_space
    return wrappers.TransformObservation(env, lambda x: np.clip(x, -10, 10), None)


def normalised_and_squashed():
    return wrappers.TransformObservation(normalised(), np.tanh, None)


BY_KEY = ["env=gym", "env.id=Pendulum-v1", "env.wrappers=[gymnasium.wrappers.NormalizeObservation]"]
SHORT = ["env.max_episode_length=20", "env.normalize_obs=false"]


@pytest.mark.long
@pytest.mark.parametrize("env", [toy(normalised), toy(normalised_and_clipped), BY_KEY])
def test_a_normalising_wrapper_trains_and_evaluates_as_our_own_normaliser_does(env):
    run = train(*env, *QUICK, *SHORT)
    own = train("env=gym", "env.id=Pendulum-v1", *QUICK, *SHORT, "env.normalize_obs=true")
    assert_same_run(run, own)
    assert evaluate(run) == evaluate(own)


def statistics(env):
    return env.get_wrapper_attr("obs_rms")


def test_one_that_other_wrappers_rely_on_is_saved_and_frozen():
    run = assert_resumes_exactly(*toy(normalised_and_squashed), *QUICK, *SHORT)
    env = rlrun.load_policy(run, trust=True).make_env()
    env.reset(seed=0)
    env.step([0.0])
    assert statistics(env).count == pytest.approx(4 * 32 + 7, abs=1e-3)  # steps and resets


@pytest.mark.long
def test_the_statistics_are_exported():
    run = train(*toy(normalised), *QUICK, *SHORT, "policy.output_gain=1")
    (session, said), policy = exported(run), rlrun.load_policy(run, trust=True)
    raw, _ = gym.make("Pendulum-v1").reset(seed=0)
    assert session.run(None, {"observation": raw[None]})[0][0] == pytest.approx(policy(raw), 1e-4)
    assert "yourself" not in said

    run = train(*toy(normalised_and_squashed), *QUICK, *SHORT)
    (session, said), env = exported(run), rlrun.load_policy(run, trust=True).make_env()
    kept = json.loads(session.get_modelmeta().custom_metadata_map["NormalizeObservation.mean"])
    assert kept == statistics(env).mean.tolist()
    assert "yourself: NormalizeObservation, TransformObservation." in said


def scaled_rewards():
    return wrappers.ClipReward(wrappers.NormalizeReward(gym.make("CartPole-v1")), -5, 5)


def test_returns_are_raw_under_a_wrapper_that_normalises_rewards():
    run = assert_resumes_exactly(*toy(scaled_rewards), *QUICK, "env.frame_skip=1")
    assert all(float(row["return"]) == int(row["length"]) for row in table(run, "episodes.csv"))
    assert (result := evaluate(run))["return_mean"] == result["length_mean"]
    assert not [name for name in table(run)[0] if name.startswith("info/")]


@pytest.mark.parametrize("order", ["round_robin", "uniform"])
def test_every_task_counts_equally_in_an_evaluation(order):
    env = id_of(counters.Pays)
    tasks = ",".join(f"{{id:'{env}',kwargs:{{reward:{i}}}}}" for i in range(13))
    run = train("env=multi", f"env.tasks=[{tasks}]", f"env.order={order}", *QUICK, "eval.every=2")
    assert column(run, "eval/return_mean") == [6]
    result = evaluate(run, "--episodes=14")
    assert (result["return_mean"], result["episodes"]) == (6, 26)


def test_an_endless_task_shows_its_reward_for_each_step_and_why(monkeypatch):
    given = [*toy(counters.Clock), *QUICK, "run_dir=run"]
    result = cli(*given)
    assert column("run", "step_reward_mean") == [16.5, 48.5]
    assert "reward 48.5 a step (no episode ended)" in result.out
    assert "No episode ended, so there is no return" in result.out

    for module in (collector, evaluation):
        monkeypatch.setattr(module, "LONGEST_EPISODE", 299)
    monkeypatch.setattr(evaluation, "QUIET_SECONDS", -1e9)
    result = cli("eval", "run", "--trust", "--json", "--episodes=1")
    assert "0 of 1 episodes have ended in 128 steps, at a reward of 64.5 a step" in result.err
    assert json.loads(result.out)["step_reward_mean"] == 150


@dataclass
class Rules:
    bonus: float = 0.0
    turns: int = 4


class Ruled(Lamp):
    def __init__(self, rules: Rules):
        self.rules = rules

    def level(self):
        return self.rules.bonus


def test_a_dataclass_argument_is_filled_from_its_keys():
    run = train(*toy(Ruled), *QUICK, "env.kwargs.rules.bonus=3")
    assert [score // 40 for score in column(run, "return_mean")] == [3, 3]
    assert "Did you mean env.kwargs.rules.bonus?" in refused(
        *toy(Ruled), "env.kwargs.rules.bonos=3"
    )
