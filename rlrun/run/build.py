"""From a config to the parts of a run."""

import logging
import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from rlrun.algos.algorithm import Algorithm
from rlrun.algos.nop import NOP
from rlrun.algos.team import Team
from rlrun.config.keys import Config
from rlrun.config.schedules import schedules_chosen
from rlrun.config.schema import construct, construct_from_part_of, locate, without_keys_of
from rlrun.config.settings import ExpertSettings, RunSettings, read_settings
from rlrun.envs.factory import EnvFactory
from rlrun.envs.generators import GlobalGenerators
from rlrun.envs.startup import run_trial
from rlrun.envs.vectorized.factory import VectorFactory
from rlrun.envs.vectorized.trial import try_vector
from rlrun.errors import InputError, TooLittleMemory
from rlrun.maths.seeds import Stream, derive_rng, derive_seed
from rlrun.nets.normalizers import RewardScaler
from rlrun.nets.policy import Policy
from rlrun.nets.team import TeamPolicy
from rlrun.run.assets import RunAssets
from rlrun.run.callbacks import make_callbacks
from rlrun.run.expert import Expert
from rlrun.run.loggers.trackers import check_trackers
from rlrun.run.loop import Loop
from rlrun.run.policies import make_policy
from rlrun.run.signals import exit_as_failure
from rlrun.run.upgrade import build_upgraded
from rlrun.sampling.camera import prepare_drawing
from rlrun.sampling.evaluation import Evaluator
from rlrun.types import Sampler

log = logging.getLogger(__name__)


@contextmanager
def numerics(settings: RunSettings) -> Iterator[None]:
    """Fix what could make one run's rounding differ from another's, and put it back afterwards."""
    threads = torch.get_num_threads()
    torch.set_num_threads(settings.threads)
    seed = derive_seed(settings.seed, Stream.GLOBAL)
    try:
        with threadpool_limits(settings.threads, "blas"), GlobalGenerators().borrowed(seed):
            yield
    finally:
        torch.set_num_threads(threads)


def choose_device(settings: RunSettings) -> torch.device:
    """`auto` is the CPU, since only there is a resume exact."""
    if settings.device != "cuda":
        return torch.device("cpu")
    if not torch.cuda.is_available():
        cause = "finds no GPU" if torch.version.cuda else "was built without CUDA"
        raise InputError(
            f"device=cuda cannot be used: torch {torch.__version__} {cause}. Use device=cpu."
        )
    return torch.device("cuda")


def make_algorithm(
    config: Config, settings: RunSettings, policy: Policy, env: EnvFactory, assets: RunAssets
) -> Algorithm:
    """An untrained algorithm, with its baseline."""
    rng = derive_rng(settings.seed, Stream.LEARNER)
    kind = locate(config["algo"].get("_target_"), "algo._target_")

    def learner(own: Policy) -> Algorithm:
        with schedules_chosen(config):
            return _learner(config, settings, own, env, assets, rng)

    if not isinstance(policy, TeamPolicy) or kind is NOP:
        return learner(policy)
    if not getattr(kind, "trains_teams", False):
        raise InputError(f"{kind.__name__} trains one agent. Use algo=ppo or algo=mappo.")
    learners: list[Any] = [learner(member.policy) for member in policy.members]
    rewards = learners[0].rewards
    return Team(
        policy=policy, learners=learners, rewards=rewards, batch_size=settings.batch, rng=rng
    )


def _learner(
    config: Config,
    settings: RunSettings,
    policy: Policy,
    env: EnvFactory,
    assets: RunAssets,
    rng: np.random.Generator,
) -> Algorithm:
    offered: dict[str, object] = {"policy": policy, "rng": rng}
    for inputs in policy.inputs.privileged:
        inputs.to(policy.inputs.device)
    baseline = build_upgraded("baseline", config["baseline"], offered)
    if policy.inputs.device.type != "cpu":
        baseline.network.to(policy.inputs.device)
    offered |= {
        "baseline": baseline,
        "rewards": construct_from_part_of(RewardScaler, "env", config["env"]),
        "batch_size": settings.batch,
        "env": env,
    }
    own = config["algo"]
    if "expert" in own:
        own = without_keys_of(own, ExpertSettings)
        run = {"env": env, "spaces": policy.spaces, "seed": settings.seed, "copies": assets}
        expert = {key: value for key, value in config["algo"].items() if key not in own}
        offered["demonstrations"] = construct(Expert, "algo", expert, run).shown()
        config["algo"] |= expert
    algorithm: Algorithm = build_upgraded("algo", own, offered)
    config["algo"] |= own
    algorithm.check()
    if algorithm.refuses_baseline and not baseline.is_zero:
        raise InputError(f"{type(algorithm).__name__} uses no baseline. Use baseline=zero.")
    return algorithm


@contextmanager
def assemble(config: Config, assets: RunAssets | None = None) -> Iterator[Loop]:
    """The whole run, checked and ready. Nothing is written."""
    settings, assets = read_settings(config), assets or RunAssets()
    device = choose_device(settings)
    check_trackers(settings.log)
    if settings.plot or settings.log.video_every:
        prepare_drawing()
    with exit_as_failure(), numerics(settings):
        policy, env = make_policy(config, settings.seed, assets)
        algorithm = make_algorithm(config, settings, policy.to(device), env, assets)
        offered = {"policy": policy, "spaces": policy.spaces, "seed": settings.seed}
        offered["env"] = algorithm.sampled_env(env)
        with closing(build_upgraded("sampler", config["sampler"], offered)) as sampler:
            _check_memory(settings, policy, sampler.n_envs if algorithm.batch_is_per_env else 1)
            _check_sampler(settings, algorithm, sampler)
            evaluator = Evaluator(
                env=env,
                seed=settings.seed,
                n_envs=sampler.n_envs,
                episodes=env.profile.round_up_episodes(settings.eval.episodes),
                stochastic=settings.eval.stochastic,
                sampler=sampler,
            )
            callbacks = make_callbacks(settings, evaluator, policy.spaces)
            yield Loop(settings, algorithm, sampler, env, callbacks)


def try_environment(loop: Loop, code: str | None) -> None:
    """Its first steps, unless the run has already learned all this of the same `code`."""
    settings, env, profile = loop.settings, loop.env, loop.env.profile
    if isinstance(env, VectorFactory):
        try_vector(env, loop.algorithm.policy.spaces, code)
        return
    beside = bool(settings.eval.is_on or settings.log.video_every)
    instances = min(loop.sampler.n_envs + beside, 2)
    known = profile.instances >= instances and profile.code == code and env.replay_on_resume
    if profile.saves != "nothing" and not known:
        warm_up = getattr(loop.sampler, "warm_up", lambda: None)  # if it has workers
        run_trial(env, loop.algorithm.policy.spaces, instances, warm_up())
        profile.code = code


def _check_sampler(settings: RunSettings, algorithm: Algorithm, sampler: Sampler) -> None:
    if getattr(sampler, "reuses_batches", False) and not algorithm.reuses_batches:
        raise InputError(
            f"{type(algorithm).__name__} cannot learn from importance weights. Use "
            "sampler=local, or a policy-gradient algorithm such as algo=trpo."
        )
    if not algorithm.batch_is_per_env and (settings.batch_size or 0) % sampler.n_envs:
        log.info(
            "batch_size %d is rounded up to %d, to share equally among %d environments.",
            settings.batch_size,
            settings.batch.steps_each(sampler.n_envs) * sampler.n_envs,
            sampler.n_envs,
        )


def _check_memory(settings: RunSettings, policy: Policy, batches: int) -> None:
    observation = policy.spaces.observation
    row = observation.size * observation.dtype.itemsize + 4 * policy.state_size
    steps = batches * (settings.batch_size or 0)
    needed = steps * (4 * row + 100)  # twice in the batch, twice in the update
    if needed > (memory := os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")):
        raise TooLittleMemory(
            f"batch_size={settings.batch_size} needs about {needed / 1e9:,.0f} GB, and this "
            f"machine has {memory / 1e9:,.0f} GB. Use a smaller batch; the budget is total_steps."
        )
