"""Bad input ends with status 2 and a short message that gives the fix. Nothing is written."""

import subprocess
import sys

import pytest

import rlrun
from tests.support import cli, refused

CARTPOLE = [
    ("total_steps=1.5", "total_steps=1.5 is not allowed: it should be a whole number."),
    ("total_steps=100 n_epochs=3", "both n_epochs and total_steps"),
    ("batch_size=null", "either batch_size or batch_episodes"),
    ("batch_size=1e14", "Use a smaller batch"),
    ("algo.discount=1.5", "algo.discount=1.5 is not allowed: it should be less than or equal to 1"),
    ("algo.lr=nan", "should be a finite number"),
    ("algo.dicount=0.9", "There is no key algo.dicount. Did you mean algo.discount?"),
    ("+algo.dicount=0.9", "Did you mean algo.discount?"),
    ("algos.discount=0.9", "Did you mean algo.discount?"),
    ("lr=0.1", "Did you mean algo.lr or baseline.lr?"),
    ("env.gravity=3", "use env.kwargs.gravity"),
    ("seed=true", "should be a number"),
    ("seed=1,2", "add -m"),
    ("seed=${nothing}", "'nothing' not found"),
    ("~seed", "seed needs a value"),
    ("checkpoint=3", "checkpoint.NAME=VALUE"),
    ("checkpoint.keep=0", "greater than 0 or 'all'"),
    ("policy.hidden_sizes=64", "a list, in [brackets]"),
    ("policy.hidden_sizes=[64,0]", "each item should be greater than or equal to 1"),
    ("policy.hidden_sizes=[64, 64]", "with no spaces"),
    ("policy._target_=os.path", "is not a class"),
    ("algo._target_=rlrun.parts.PP0", "Did you mean rlrun.parts.PPO?"),
    ("env.wrappers=[nowhere.Wrapper]", "cannot import nowhere.Wrapper"),
    ("algo=TRPO", "Did you mean algo=trpo?"),
    ("algo=null", "There is no algo=null"),
    ("experiment=trpo_swimer", "Did you mean experiment=trpo_swimmer?"),
    ("tuned=trpo", "ALGO/ENV"),
    ("run_dir=", "Is a shell variable unset?"),
    ("hydra.run.dir=here", "Use run_dir="),
    ("--seed 3", "key=value, with no dashes"),
    ("--config-dir nowhere", "there is no folder nowhere"),
    ("--config-name nothing", "There is no nothing.yaml"),
    ("-m seed=0,-1", "In the job seed=-1"),
    ("-m seed=range(20000)", "at most 10,000 jobs"),
]
OTHERS = [
    ("algo=trpo", "Choose env=NAME"),
    ("env=gym", "add env.id="),
    ("env.id=CartPole-v1", "add env=gym"),
    ("env=Hopper-v5", "Use env=hopper"),
    ("env=LunarLander-v3", "Use env=gym env.id=LunarLander-v3"),
    ("env=ALE/Pong-v5", "Use env=atari env.id=ALE/Pong-v5"),
    ("env=gym env.id=Swimmer-v2", "env.id=Swimmer-v5"),
    ("env=gym env.id=Pendulum-v0", "env.id=Pendulum-v1"),
    ("env=gym env.id=Alien-ram-v4", "env=atari env.id=ALE/Alien-v5 env.observe=ram"),
    ("train env=cartpole", "training needs no verb"),
    ("evl run", "Did you mean rlrun eval?"),
    ("resume run", "Write resume=VALUE"),
    ("-m resume=run", "drop -m"),
    ("eval", "required: DIR"),
    ("list algos", "Did you mean algo?"),
]


@pytest.mark.parametrize(
    ("command", "advice"), [(f"env=cartpole {words}", text) for words, text in CARTPOLE] + OTHERS
)
def test_the_message_gives_the_fix(command, advice):
    message = refused(*command.split())
    assert advice in message
    assert message.count("\n") <= 2


def test_the_help_fits_a_terminal():
    assert max(map(len, cli("--help").out.splitlines())) <= 80


def test_python_gets_the_same_message_as_an_exception():
    with pytest.raises(rlrun.InputError, match=r"Did you mean algo\.discount"):
        rlrun.train(["env=cartpole", "algo.dicount=0.9"])
    with pytest.raises(rlrun.InputError, match="as a list"):
        rlrun.train("env=cartpole algo=trpo")


def test_help_lists_and_typos_do_not_wait_for_torch():
    answered = ["", "--help", "--version", "list", "env=swimmer --cfg job"]
    mistyped = [
        *("algo=TRPO", "env=swimmer algo.dicount=1", "-m env=swimmer algo.dicount=0,1"),
        *("resume=none", "eval none"),
    ]
    script = f"""
import sys
from rlrun.cli.main import main
assert {{main(command.split()) for command in {answered}}} == {{0}}
assert {{main(command.split()) for command in {mistyped}}} == {{2}}
assert not {{"torch", "gymnasium", "mujoco"}} & set(sys.modules)
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
