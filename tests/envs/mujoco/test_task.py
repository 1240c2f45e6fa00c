"""`rlrun.MujocoTask`, on the robot of the manual."""

import re
import runpy
import shutil
from pathlib import Path

import mujoco
import numpy as np
import pytest

import rlrun
from tests.support import (
    ROOT,
    assert_resumes_exactly,
    cli,
    column,
    evaluate,
    needs_batch,
    refused,
)
from tests.test_docs import blocks, commands

pytestmark = needs_batch

EXAMPLE = ROOT / "docs/robot"
PAGE = (ROOT / "docs/robots.md").read_text()
ROBOT = ["env=gym", f"env.id={EXAMPLE}/quadruped.py:Quadruped"]
SMALL = ["sampler.n_envs=4", "batch_size=80", "env.max_episode_length=15"]
SLIDER = """<mujoco><worldbody><body name="cart"><joint type="slide" axis="1 0 0" name="x"/>
<geom size=".1"/></body></worldbody>
<actuator><motor joint="x" ctrlrange="-2 3"/></actuator></mujoco>"""


class Slider(rlrun.MujocoTask):
    def __init__(self, num_envs):
        super().__init__(mujoco.MjModel.from_xml_string(SLIDER), num_envs, frame_skip=3)

    def reset_model(self, ids, rng):
        self.sim.qpos[ids] = 1.0 + ids[:, None]

    def observe(self):
        return self.sim.qpos.copy()

    def reward(self, action):
        return self.sim.xpos[:, 1, 0]


def test_each_copy_equals_plain_mujoco_with_its_own_parameters():
    task = runpy.run_path(str(EXAMPLE / "quadruped.py"))["Quadruped"](3)
    plain = runpy.run_path(str(ROOT / "scripts/benchmarks/gym_quadruped.py"))["GymQuadruped"]()
    task.reset(seed=0)
    task.reset(options={"reset_mask": np.array([False, False, True])})
    assert len({*task.mass}) == len({*task.friction}) == 3
    plain.command, plain.model.body_mass[plain.torso] = task.command[2], task.mass[2]
    plain.model.geom_friction[plain.floor, 0] = task.friction[2]
    mujoco.mj_setConst(plain.model, plain.data)
    plain.set_state(task.sim.qpos[2], task.sim.qvel[2])
    for actions in np.random.default_rng(0).uniform(-0.3, 0.3, (30, 3, 8)):
        observation, reward, terminated, _, info = task.step(actions)
        expected = plain.step(actions[2])
        for key, values in expected[0].items():
            np.testing.assert_allclose(observation[key][2], values, atol=1e-8)
        assert (reward[2], terminated[2]) == (pytest.approx(expected[1]), expected[2])
        assert info["reward"]["speed"][2] == pytest.approx(expected[4]["reward"]["speed"])


def test_a_derived_field_is_current_even_when_first_read():
    task = Slider(2)
    task.reset()
    for _ in range(2):
        observation, reward, *_ = task.step(np.array([[3.0], [-2.0]]))
        np.testing.assert_array_equal(reward, observation[:, 0])
    assert (task.single_action_space.low[0], task.single_action_space.high[0]) == (-2, 3)


class Counted(Slider):
    def __init__(self, num_envs, late_gravity=False):
        super().__init__(num_envs)
        self.looks, self.max_episode_steps = np.zeros(num_envs), 3
        self.model.opt.gravity[0] = 2
        self.sim.ctrl[:] = 0
        self.model.opt.gravity[0] += late_gravity

    def observe(self):
        self.looks += 1
        return self.looks[:, None].copy()


def test_observe_runs_once_a_step_whichever_copies_reset():
    task = Counted(2)
    task.reset()
    task.steps[0] = 1
    assert [task.step(np.zeros((2, 1)))[0][1, 0] for _ in range(3)] == [2, 3, 4]
    assert task.steps.tolist() == [0, 3]


def test_an_edit_to_the_model_takes_effect_or_is_refused():
    task = Counted(1)
    task.reset()
    assert task.sim.qacc[0, 0] == pytest.approx(2)
    with pytest.raises(rlrun.InputError, match=r"has changed self\.model"):
        Counted(1, late_gravity=True).reset()


def test_a_field_that_mujoco_does_not_compute_is_refused():
    with pytest.raises(rlrun.InputError, match="Add a <force> sensor"):
        Slider(2).sim.cfrc_ext  # noqa: B018


def test_a_copy_that_blows_up_ends_its_episode():
    task = Slider(2)
    task.reset()
    task.sim.qvel[1] = 1e12
    _, reward, terminated, _, info = task.step(np.zeros((2, 1)))
    assert terminated.tolist() == info["unstable"].tolist() == [False, True] and reward[1] == 0


@pytest.mark.parametrize(
    "words",
    [[], pytest.param(["algo=sac", "algo.warmup_steps=70"], marks=pytest.mark.long)],
    ids=str,
)
def test_it_resumes_exactly(words):
    run = assert_resumes_exactly(
        *ROBOT, *SMALL, *words, "eval.every=2", "eval.episodes=2", stop=1, end=2
    )
    parts = [column(run, f"info_sum/reward/{name}") for name in ("speed", "wobble", "effort")]
    assert np.sum(parts, axis=0) == pytest.approx(column(run, "return_mean"))


def test_a_model_that_is_missing_or_broken_is_named():
    shutil.copy(EXAMPLE / "quadruped.py", ".")
    words = ["env=gym", "env.id=quadruped.py:Quadruped"]
    assert "There is no file quadruped.xml" in refused(*words)
    Path("quadruped.xml").write_text("<mujoco><worldbody><bod/></worldbody></mujoco>")
    assert re.search(r"cannot load .*quadruped.xml: .*bod", refused(*words), re.DOTALL)


def test_the_page_shows_the_example_as_it_is():
    assert (EXAMPLE / "quadruped.py").read_text() in blocks(PAGE, "python")
    assert (EXAMPLE / "env/quadruped.yaml").read_text() in blocks(PAGE, "yaml")


def follow_the_page(*more):
    shutil.copytree(EXAMPLE, "docs/robot")
    for command in commands(PAGE):
        command += more if command[0] == "--config-dir" else ()
        if "--video" in command:
            command[command.index("--video") + 1] = "walk.gif"  # which is short
        result = cli(*command)
        assert result.status == 0, (command, result.err)


@pytest.mark.long
def test_the_commands_of_the_page_run():
    follow_the_page("n_epochs=1", "sampler.n_envs=16")
    assert Path("walk.gif").stat().st_size and Path("walk.onnx").stat().st_size


@pytest.mark.slow
def test_the_commands_of_the_page_teach_it_to_walk():
    follow_the_page()
    for run in ("runs/walk", "runs/student"):
        assert evaluate(run)["return_mean"] > 170  # of a possible 250
