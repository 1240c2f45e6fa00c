"""`rlrun import MODEL.zip`, on models that the real Stable-Baselines3 has trained."""

import importlib
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch
import yaml

import rlrun
from tests.support import assembled, cli, column, refused, train

pytestmark = pytest.mark.suite

IDS = {"cartpole": "CartPole-v1", "acrobot": "Acrobot-v1", "pendulum": "Pendulum-v1"}
ON = {"n_steps": 64, "learning_rate": 0.01}
OFF = {"learning_starts": 64, "batch_size": 16, "learning_rate": 0.003, "train_freq": 8}
OFF |= {"buffer_size": 1000}
UNEVEN = {"net_arch": {"pi": [24, 12], "vf": [10]}, "activation_fn": torch.nn.ELU}


def trained(name, env, normalise=False, **settings):
    from stable_baselines3.common.env_util import make_vec_env
    from stable_baselines3.common.vec_env import VecNormalize

    kind = getattr(
        importlib.import_module("sb3_contrib" if name == "TRPO" else "stable_baselines3"), name
    )
    envs = make_vec_env(IDS[env], 2, seed=0)
    envs = VecNormalize(envs) if normalise else envs
    model = kind("MlpPolicy", envs, seed=0, device="cpu", **settings).learn(256)
    model.save("model.zip")
    if normalise:
        envs.save("statistics.pkl")
    return model, envs.normalize_obs if normalise else lambda observations: observations


def observations(env):
    with gym.make(IDS[env]) as made:
        made.reset(seed=1)
        made.action_space.seed(1)
        return np.array(
            [
                made.step(made.action_space.sample())[0]
                for _ in range(8 if env == "cartpole" else 150)
            ]
        )


@pytest.mark.parametrize("normalise", [False, True])
@pytest.mark.parametrize(
    ("name", "env", "settings"),
    [
        ("PPO", "pendulum", ON | {"policy_kwargs": UNEVEN}),
        ("PPO", "acrobot", ON),
        ("A2C", "pendulum", ON),
        ("TRPO", "pendulum", ON),
        ("SAC", "pendulum", OFF),
        ("TD3", "pendulum", OFF),
        ("DQN", "acrobot", OFF),
    ],
)
def test_an_imported_model_acts_as_it_did_and_trains_on(name, env, settings, normalise):
    model, seen = trained(name, env, normalise, **settings)
    flags = ["--vec-normalize=statistics.pkl", "--trust"] * normalise
    result = cli("import", "model.zip", f"env={env}", "run_dir=run", *flags)
    assert result.status == 0, result.err
    raw = observations(env)
    expected = model.predict(seen(raw), deterministic=True)[0]
    assert np.abs(rlrun.load_policy("run")(raw) - expected).max() < 1e-5
    if normalise and name in ("A2C", "DQN"):
        assert cli("eval", "run", "--episodes=1").status == 0
        again = train("init_from=run", "n_epochs=1", "batch_size=128")
        assert column(again, "steps") == [128]


def test_the_critics_and_the_settings_come_too():
    model, _ = trained("SAC", "pendulum", **OFF, gamma=0.9, tau=0.02)
    assert cli("import", "model.zip", "env=pendulum", "run_dir=run").status == 0
    algo = yaml.safe_load(Path("run/config.yaml").read_text())["algo"]
    assert (algo["discount"], algo["polyak"], algo["cycle_steps"]) == (0.9, 0.98, 16)
    assert algo["temperature"] == pytest.approx(model.log_ent_coef.exp().item())
    saved = torch.load("run/checkpoints/epoch_000000/networks.pt", weights_only=True)
    rows, actions = torch.from_numpy(observations("pendulum")), torch.rand(150, 1)
    plain = "tuned=sac/plain", "env.normalize_obs=false"
    with assembled("algo=sac", "env=pendulum", *plain) as (sac, *_):
        sac.agent.critics.load_state_dict(saved["critics"])
        ours = sac.agent.value(sac.agent.critics, rows, actions)
    assert torch.allclose(ours, torch.stack(model.critic(rows, actions))[..., 0], atol=1e-5)
    assert cli("export", "run", "--out=policy.onnx").status == 0
    assert column(train("resume=run", "n_epochs=1", "batch_size=128"), "epoch") == [1]


def test_small_noise_and_other_optimisers_are_not_misread():
    from stable_baselines3.common.noise import OrnsteinUhlenbeckActionNoise

    noise = OrnsteinUhlenbeckActionNoise(np.zeros(1), np.full(1, 5e-5))
    options = {"optimizer_class": torch.optim.AdamW, "net_arch": [8]}
    trained("TD3", "pendulum", **OFF, action_noise=noise, policy_kwargs=options)
    said = cli("import", "model.zip", "env=pendulum", "run_dir=run").out
    assert all(f"  {name}: " in said for name in ("noise_type", "optimizer_class"))
    assert yaml.safe_load(Path("run/config.yaml").read_text())["algo"]["action_noise"] == 5e-5


def test_what_would_act_wrongly_or_run_code_is_refused():
    trained("PPO", "pendulum", True, **ON)
    words = "import", "model.zip", "--vec-normalize=statistics.pkl"
    assert "--vec-normalize" in refused(*words[:2], "env=pendulum")
    assert "--trust" in refused(*words, "env=pendulum")
    assert "other actions" in refused(*words, "--trust", "env=acrobot")
    assert "other actions" in refused(*words, "--trust", "env=inverted_pendulum")
    assert "not a model" in refused("import", "statistics.pkl", "env=pendulum")
