"""`rlrun export`, with the file run as docs/export.md says: by onnxruntime alone."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import rlrun
from rlrun.envs.spaces.nested import subspaces, value_at
from rlrun.nets.policy import NetworkPolicy
from tests.support import ROOT, TINY, cli, refused, train
from tests.toys import toy

KEYS = "env.observation_keys=[pair,camera,depth,dials,lamps,counts]"
TYPES = {"float": "float32"}


def trained(env, *words):
    """With a gain of 1 and small steps, so that the actions depend on the observations."""
    return train(*toy(env), *TINY, "policy.output_gain=1", "algo.lr=3e-4", *words)


def exported(run, *flags):
    import onnxruntime

    result = cli("export", run, "--out", "new/policy.onnx", "--trust", *flags)
    assert (result.status, result.err) == (0, "")
    assert [path.name for path in Path("new").iterdir()] == ["policy.onnx"]
    return onnxruntime.InferenceSession("new/policy.onnx"), result.out


def assert_acts_alike(session, policy):
    """Over three episodes, with the file's own state fed back."""
    env, actions = policy.make_env(), []
    for seed in range(1000, 1003):
        (observation, info), done, state = env.reset(seed=seed), False, None
        policy.reset()
        while not done:
            feed = {}
            for given in session.get_inputs():
                role, *path = (int(k) if k.isdigit() else k for k in given.name.split("."))
                if role == "state":
                    value = np.zeros(given.shape[1]) if state is None else state[0]
                else:
                    value = info[role] if role == "action_mask" else value_at(observation, path)
                kind = given.type.removeprefix("tensor(").removesuffix(")")
                feed[given.name] = np.array([value], TYPES.get(kind, kind))
            names = [output.name for output in session.get_outputs()]
            outputs = dict(zip(names, session.run(None, feed), strict=True))
            state = outputs.get("next_state")
            action = policy(observation, info)
            for path, space in subspaces(env.action_space, "action"):
                (found,) = outputs[".".join(["action", *map(str, path)])]
                assert found.dtype == space.dtype
                assert space.contains(found)
                np.testing.assert_allclose(found, value_at(action, path), rtol=0, atol=1e-5)
            actions.append(str(action))
            observation, _, done, _, info = env.step(action)
    assert len(set(actions)) > 1


@pytest.mark.long
@pytest.mark.parametrize(
    ("env", "words"),
    [
        ("Noise", "policy=mlp policy.activation=gelu env.action_scale=null"),
        ("Noise", "policy=lstm policy.previous_action=true"),
        ("Pixels", "policy=cnn"),
        ("PixelsToBox", "policy=impala policy.memory=lnlstm env.normalize_obs=false"),
        ("Everything", f"policy=gru policy.cnn=nature policy.previous_action=true {KEYS}"),
    ],
    ids=["mlp", "lstm", "cnn", "impala", "nested spaces"],
)
def test_the_file_acts_as_the_trained_policy_does(env, words):
    run = trained(env, *words.split())
    assert_acts_alike(exported(run)[0], rlrun.load_policy(run, trust=True))


@pytest.mark.long
def test_sac_from_an_earlier_checkpoint_with_its_frame_stack_left_outside():
    wrappers = "env.wrappers=[{_target_:gymnasium.wrappers.TimeLimit,max_episode_steps:99}]"
    words = ["algo.warmup_steps=90", "checkpoint.every=1", "env.frame_stack=2", wrappers]
    run = trained("Bounded", "algo=sac", "batch_size=51", "n_epochs=3", *words)
    session, said = exported(run, "--checkpoint=2")
    assert "observation  float32 [batch, 2, 3]" in said
    assert "apply them yourself: FrameStackObservation." in said
    assert session.get_modelmeta().custom_metadata_map["epoch"] == "2"
    assert_acts_alike(session, rlrun.load_policy(run, checkpoint=2, trust=True))
    with pytest.raises(AssertionError, match="Not equal to tolerance"):
        assert_acts_alike(session, rlrun.load_policy(run, trust=True))
    content = Path("new/policy.onnx").read_bytes()
    assert str(ROOT).encode() not in content
    assert b"site-packages" not in content


@pytest.mark.long
def test_the_manuals_example_runs_without_rlrun_or_torch():
    run = train("env=cartpole", "policy=lstm", *TINY)
    assert cli("export", run, "--out=policy.onnx").status == 0
    (example,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/export.md").read_text(), re.S)
    alone = "import sys; sys.modules['torch'] = sys.modules['rlrun'] = None\n"
    result = subprocess.run([sys.executable, "-c", alone + example], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert float(result.stdout) >= 8


@pytest.mark.long
@pytest.mark.parametrize(
    ("env", "change", "message"),
    [
        ("Noise", lambda features: features * 1.01, "differs by"),
        ("Pixels", lambda features: -features, "chooses otherwise"),
        ("Noise", lambda features: features if features.sum() > 0 else -features, "cannot turn"),
    ],
)
def test_a_file_that_would_act_otherwise_is_not_written(monkeypatch, env, change, message):
    run, trunk = trained(env), NetworkPolicy.trunk

    def changed(self, observation, state, reset):
        features, state = trunk(self, observation, state, reset)
        return (change(features) if observation.shape[1] != 1 else features), state

    monkeypatch.setattr(NetworkPolicy, "trunk", changed)
    Path("policy.onnx").write_text("mine")
    result = cli("export", run, "--out=policy.onnx", "--trust")
    assert result.status == 1
    assert message in result.err
    assert "Traceback" not in result.err
    assert Path("policy.onnx").read_text() == "mine"


@pytest.mark.long
def test_it_refuses_untrusted_code_and_a_random_policy():
    assert "--trust" in refused("export", trained("Noise"), "--out=policy.onnx")
    run = train("env=cartpole", "algo=nop", "policy=random", *TINY)
    assert "at random" in refused("export", run, "--out=policy.onnx")
    assert "best" in refused("export", run, "--out=policy.onnx", "--checkpoint=best")


def test_bad_input_and_a_missing_extra_are_named(monkeypatch):
    run = train("env=cartpole", *TINY, "n_epochs=1")
    assert "--out" in refused("export", run)
    assert "does not exist" in refused("export", "nowhere", "--out=policy.onnx")
    assert "end in .onnx" in refused("export", run, "--out", run / "config.yaml")
    assert "Not a directory" in refused("export", run, "--out", run / "run.json/policy.onnx")
    monkeypatch.setitem(sys.modules, "onnxscript", None)
    assert "pip install 'onnx>=" in refused("export", run, "--out=policy.onnx")
