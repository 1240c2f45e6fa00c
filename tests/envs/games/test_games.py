"""Several agents, through PettingZoo's parallel API."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch

import rlrun
from rlrun.types import BatchSize
from tests.support import (
    assembled,
    assert_resumes_exactly,
    cli,
    column,
    evaluate,
    refused,
    table,
    train,
)
from tests.toys import id_of, toy

SMALL = ["n_epochs=2", "batch_size=40", "sampler.n_envs=2"]
SPREAD = ["env=pettingzoo", "env.id=mpe/simple_spread-v4", "env.kwargs.max_cycles=7"]


def game(name):
    return ["env=pettingzoo", f"env.id={id_of(name)}"]


def batches(*words, steps=10):
    with assembled(*words, *SMALL) as (team, sampler, _):
        games = sampler.collect(team.policy.actor(), BatchSize(2 * steps))
        return team, games, [team.batch_of(member, games) for member in team.policy.members]


def test_an_agents_steps_are_those_at_which_it_played():
    _, _, (batch,) = batches(*game("Relay"), "algo=mappo")
    one = batch[:5, :3]  # the first game
    assert one.valid.T.tolist() == [[1, 1, 0, 0, 0], [1, 1, 1, 1, 1], [0, 1, 1, 1, 1]]
    assert np.argwhere(one.terminated).tolist() == [[1, 0]]
    assert np.argwhere(one.truncated).tolist() == [[4, 1], [4, 2]]
    t, agent = np.nonzero(one.valid)
    np.testing.assert_array_equal(one.reward[one.valid], agent + 1)
    np.testing.assert_array_equal(one.observation[one.valid][:, 3:5], np.c_[agent, t])
    np.testing.assert_array_equal(one.next_observation[one.valid][:, 3:5], np.c_[agent, t + 1])


def test_a_policy_sees_its_own_observation_and_identity_and_mappos_critic_the_state_too():
    for algo, more in (("ppo", []), ("mappo", [1, 3])):
        team, _, (batch,) = batches(*game("Relay"), f"algo={algo}", "env.normalize_obs=false")
        inputs, row = team.learners[0].policy.inputs, torch.from_numpy(batch.observation[1, 2])
        own = [0, 0, 1, 2, 1, row[5].item()]
        assert inputs(row).vector.tolist() == own
        assert inputs.critic(row).vector.tolist() == own + more


@pytest.mark.parametrize("words", [["policy=mlp"], ["policy=gru", "policy.previous_action=true"]])
@pytest.mark.parametrize("name", ["Relay", "Signals"])
def test_each_role_learns_from_what_it_acted_on(name, words):
    team, games, each = batches(*game(name), "algo=mappo", "policy.output_gain=1", *words)
    rows, state = torch.from_numpy(games.observation), torch.from_numpy(games.state[0])
    with torch.no_grad():
        joint = team.policy(rows, state, torch.from_numpy(games.step == 0))[0].sample(None)
        for member, batch in zip(team.policy.members, each, strict=True):
            arrays = batch.observation, batch.state[0], batch.step == 0
            own, after = member.policy(*map(torch.from_numpy, arrays))
            wanted = team.batch_of(member, replace(games, action=joint.numpy())).action
            np.testing.assert_allclose(own.sample(None), wanted, atol=1e-6)
            np.testing.assert_allclose(after, batch.next_state[-1], atol=1e-5)
            if codec := member.policy.inputs.codec if "policy=gru" in words else None:
                previous = codec.floats(batch.next_observation)[0, :, codec.previous]
                features = member.policy.spaces.action.features(batch.action[0])
                np.testing.assert_array_equal(previous, features)


def test_returns_are_logged_for_each_agent_and_the_team():
    run = train(*game("Relay"), *SMALL, "eval.every=2")
    wanted = {f"agent/runner_{i}/return_mean": score for i, score in enumerate([2, 10, 12])}
    wanted |= {"team_return_mean": 24, "return_mean": 8, "length_mean": 5}
    assert {name: column(run, name) for name in wanted} == {k: [v, v] for k, v in wanted.items()}
    assert column(run, "steps") == [40, 80] and column(run, "info/runner_1/level") == [0, 0.5]
    assert table(run, "episodes.csv")[0]["agent/runner_2/return"] == "12.0"
    assert wanted.items() <= evaluate(run).items()
    assert "runner_1  return" in cli("eval", run, "--trust").out


def test_an_ended_agent_that_stays_listed_does_not_play_again():
    run = train(*game("Untidy"), *SMALL, "env.wrappers=[tests.toys.games.Coached]")
    assert column(run, "agent/runner_0/return_mean") == [2, 2]
    assert column(run, "info/runner_1/level") == [0, 0.5]  # under a wrapper that is told too


def test_a_time_limit_truncates_every_agent():
    _, _, (batch,) = batches(*game("Relay"), "env.max_episode_length=3", steps=3)
    assert batch.truncated[2, :3].tolist() == [False, True, True]


@pytest.mark.parametrize(
    ("words", "roles"),
    [
        (game("Relay"), {"runner": 3}),
        ([*game("Relay"), "env.share_policy=false"], {f"runner_{i}": 1 for i in range(3)}),
        (["env=pettingzoo", "env.id=mpe/simple_adversary"], {"adversary": 1, "agent": 2}),
    ],
)
def test_alike_agents_share_a_policy(words, roles):
    team, _, _ = batches(*words, steps=1)
    assert {member.role.name: len(member.role.agents) for member in team.policy.members} == roles


@pytest.mark.parametrize(
    "words",
    [
        [*game("Relay"), "algo=mappo", "policy=gru"],
        [*SPREAD, "algo=mappo"],
        pytest.param([*game("Signals"), "algo=trpo", "eval.every=1"], marks=pytest.mark.long),
        pytest.param([*game("Signals"), "algo=mappo", "fused=true"], marks=pytest.mark.long),
        pytest.param([*SPREAD, "sampler=process", "sampler.n_workers=2"], marks=pytest.mark.long),
    ],
    ids=lambda words: " ".join(words).rpartition(":")[2],
)
def test_it_resumes_exactly(words):
    assert_resumes_exactly(*SMALL, "batch_size=26", *words, stop=1, end=3)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (game("Turns"), "Turns is a turn-based game"),
        (["env=pettingzoo", "env.id=classic/chess-v6"], "chess-v6 is a turn-based game"),
        (["env=pettingzoo", "env.id=mpe/simple_spred-v4"], "env.id=mpe/simple_spread-v4?"),
        ([*game("Relay"), "algo=sac"], "SAC trains one agent"),
        (["algo=mappo", "env=cartpole"], "needs several agents"),
        (toy("Relay"), "env=pettingzoo"),
        ([*game("Untidy"), "env.kwargs.prefix=my_"], "rewards 'my_runner_0', which is not in"),
        (["env=pettingzoo", f"env.id={id_of('Count')}"], "use env=gym"),
    ],
)
def test_what_is_no_parallel_game_is_refused(words, message):
    assert message in refused(*words)


@pytest.mark.long
def test_unlike_agents_learn_and_their_policies_need_no_key_of_the_critics():
    keys = ["env.observation_keys=[seen]", "env.critic_keys=[seen,secret]"]
    quickly = ["batch_size=512", "total_steps=15000", "policy.init_std=0.3", "algo.lr=1e-3"]
    run = train(*game("Signals"), "algo=mappo", *keys, *quickly)
    result = evaluate(run, "--episodes=50")
    assert result["agent/caller/return_mean"] > 3.8  # 2 at random
    assert result["agent/mover/return_mean"] > 3.3  # 0.8 when untrained
    assert column(run, "role/caller/entropy") != column(run, "role/mover/entropy")

    policy = rlrun.load_policy(run, trust=True)
    observations, infos = policy.make_env().reset(seed=0)
    actions = policy(observations, infos)
    assert list(policy({"mover": observations["mover"]})) == ["mover"]
    assert cli("export", run, "--trust", "--out", "team.onnx").status == 0
    session = onnxruntime.InferenceSession("team.onnx")
    given = {f"observation.{agent}.seen": own["seen"][None] for agent, own in observations.items()}
    given["action_mask"] = observations["caller"]["action_mask"][None] != 0
    caller, mover = session.run(["action.caller", "action.mover"], given)
    assert caller[0] == actions["caller"] and mover[0] == pytest.approx(actions["mover"], abs=1e-5)


@pytest.mark.long
def test_a_real_game_is_filmed_and_exported():
    run = train(*SPREAD, "algo=mappo", "policy=gru", *SMALL)
    assert cli("eval", run, "--video", "spread.gif").status == 0
    assert cli("export", run, "--out", "spread.onnx").status == 0
    assert Path("spread.gif").stat().st_size and Path("spread.onnx").stat().st_size
