"""`algo.expert=`: from a run, a file, a Minari dataset or a function, to demonstrations."""

import logging
import os
import sys
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

import gymnasium as gym

from rlrun.algos.go_explore import BEST_TRAJECTORY
from rlrun.config.keys import Config
from rlrun.config.settings import ExpertSettings
from rlrun.config.trust import for_acting
from rlrun.data.demonstrations import Demonstrations, ExpertSteps, load_demonstrations
from rlrun.data.minari import METADATA, find_dataset, read_dataset
from rlrun.data.scripted import Scripted
from rlrun.envs.factory import EnvFactory
from rlrun.envs.generators import GlobalGenerators
from rlrun.envs.spaces import Spaces
from rlrun.envs.vector import SerialEnvs, Simulator, VecEnv
from rlrun.errors import InputError, RunError
from rlrun.files import typed_path
from rlrun.maths.seeds import Stream, derive_seed
from rlrun.run.assets import RunAssets
from rlrun.run.checkpoints import Checkpoint, Checkpoints
from rlrun.run.directory import CHECKPOINTS, RunDirectory
from rlrun.run.environment import as_left_by
from rlrun.run.history import config_for_acting
from rlrun.run.policies import count_envs, make_policy
from rlrun.sampling.collector import Collector
from rlrun.types import Actor, Batch, BatchSize

log = logging.getLogger(__name__)

_COPY = "expert.npz"
_KINDS = (
    "It takes a run's folder, a file from rlrun eval --save-episodes, a local Minari dataset as "
    "minari:ID, or a function as file.py:name."
)


@dataclass(frozen=True, kw_only=True)
class Expert(ExpertSettings):
    """An expert that can act plays its episodes once, before the run begins."""

    env: EnvFactory
    spaces: Spaces
    seed: int
    copies: RunAssets

    def shown(self) -> ExpertSteps:
        if self.env.trial_episodes:
            raise InputError("An imitator cannot learn in trials. Use env.trial_episodes=null.")
        copy = self.copies.find(_COPY)
        # So that the run goes the same way from its copy as from the source.
        with GlobalGenerators().borrowed(self._seed(0)):
            demonstrations = load_demonstrations(copy) if copy else self._gather()
        shown = demonstrations.as_rows(self.spaces, check_units=copy is None)
        if copy is None:
            self.copies.gathered[Path(_COPY)] = demonstrations.content()
        log.info("Expert: %s, from %s.", demonstrations, demonstrations.source)
        return shown

    def _gather(self) -> Demonstrations:
        if self.expert is None:
            raise InputError(f"algo.expert needs a value: add algo.expert=... {_KINDS}")
        path = typed_path(self.expert, "algo.expert")
        # `os.path`, since the methods of Path raise for some bad names.
        if os.path.isfile(path / METADATA):  # noqa: PTH113
            return read_dataset(path)
        if os.path.isfile(path):  # noqa: PTH113
            if path.suffix == ".py":
                raise InputError(f"algo.expert needs the function too, as in {self.expert}:act.")
            return load_demonstrations(path)
        if os.path.isdir(path) or path.parent.name == CHECKPOINTS:  # noqa: PTH112
            return self._from_run(*RunDirectory.find(path))
        if self.expert.startswith("minari:"):
            return read_dataset(find_dataset(self.expert.removeprefix("minari:")))
        if self.expert.rpartition(":")[2].isidentifier() and ":" in self.expert:
            return self._from_function(self.expert)
        raise InputError(f"algo.expert={self.expert} does not exist. {_KINDS}")

    def _from_function(self, name: str) -> Demonstrations:
        # At the end, so that no file of the user's shadows an installed package.
        sys.path += [folder for folder in self.copies.import_path if folder not in sys.path]
        with closing(self.env.make_for_eval()) as env:
            script = Scripted(env, self.spaces, name, "algo.expert")
            batch = self._play(script, SerialEnvs([script], self.spaces), self.expert_episodes, 0)
        return script.demonstrations(batch, name)

    def _from_run(self, run: RunDirectory, epoch: int | None) -> Demonstrations:
        """It plays in its own environment, as `rlrun eval` would have it."""
        config = run.config()
        self.copies.admit(run, for_acting(config))
        if (found := run.path / BEST_TRAJECTORY).exists():
            raise InputError(f"{run.path} has a trajectory and no policy. Use algo.expert={found}")
        if config["env"].get("trial_episodes"):
            raise InputError(
                f"The RL2 policy in {run.path} acts on rewards, which an imitator never sees, so "
                "it cannot be an expert. Name a run of one task."
            )
        if run.record().get("evaluates_itself"):
            raise InputError(
                f"The policy in {run.path} does not act alone. Save its episodes with rlrun eval "
                "--save-episodes, and give algo.expert that file."
            )
        checkpoints = self._checkpoints(run, epoch)
        config = config_for_acting(run, epoch := checkpoints[0].epoch)
        code = self.copies.code_of(run, epoch, for_acting(config), self.copies.code or "saved").code
        checkpoints = [replace(each, path=code.reach(each.path)) for each in checkpoints]
        copies = replace(self.copies, run=RunDirectory(code.reach(run.path)))
        shares, batches = BatchSize(episodes=self.expert_episodes), []
        with code.active():
            policy, env = make_policy(self._showing_my_keys(config), self.seed, copies)
            sample = self.expert_stochastic or not policy.has_deterministic_action
            for turn, episodes in enumerate(shares.episodes_each(len(checkpoints))):
                checkpoints[turn].load_networks({"policy": policy})
                left, n_envs = as_left_by(checkpoints[turn], env), min(count_envs(config), episodes)
                with closing(left.make_vector(n_envs, policy.spaces)) as envs:
                    batches.append(self._play(policy.actor(), envs, episodes, turn, sample))
        demonstrations = Demonstrations.of(Batch.join(batches, 0), policy.spaces, str(run.path))
        if env.id != self.env.id:
            demonstrations.as_rows(self.spaces)  # a refusal says more than the warning
            log.warning("The expert learned in %s, and this is %s.", env.id, self.env.id)
        return demonstrations

    def _showing_my_keys(self, config: Config) -> Config:
        """The student may see keys that the expert does not. They ride in its critics' place."""
        chosen, seen = self.spaces.observation.chosen, config["env"].get("observation_keys")
        mine = list(chosen) if seen and isinstance(chosen, gym.spaces.Dict) else []
        others = [key for key in mine if key not in seen]
        return config | {"env": config["env"] | {"critic_keys": others or None}}

    def _checkpoints(self, run: RunDirectory, epoch: int | None) -> list[Checkpoint]:
        """From the last one back, or from the one that was named."""
        count, saved = self.expert_checkpoints, Checkpoints(run, networks_only=True)
        newest = saved.find("last" if epoch is None else epoch)
        earlier = [other for other in reversed(saved.epochs()) if other < newest.epoch]
        if count > len(earlier) + 1:
            raise InputError(
                f"algo.expert_checkpoints={count} is more than the {len(earlier) + 1} that "
                f"{run.path} has kept. Use algo.expert_checkpoints={len(earlier) + 1}, or train "
                f"the expert with checkpoint.every=N checkpoint.keep={count}."
            )
        if count > self.expert_episodes:
            raise InputError(
                f"algo.expert_episodes={self.expert_episodes} is too few for {count} checkpoints. "
                f"Use algo.expert_episodes={count} or more."
            )
        return [newest, *map(saved.find, earlier[: count - 1])]

    def _play(
        self,
        actor: Actor,
        envs: VecEnv | Simulator,
        episodes: int,
        turn: int,
        stochastic: bool = False,
    ) -> Batch:
        """The episodes one after another, as if of one environment."""
        quota = BatchSize(episodes=episodes).episodes_each(envs.size)
        collector = Collector(envs, seed=self._seed(turn))
        try:
            batch = Batch.join(list(collector.episodes(actor, quota, stochastic=stochastic)), 0)
        except RunError as error:
            raise InputError(f"algo.expert={self.expert} could not play. {error}") from None
        return batch.map(lambda array: array.swapaxes(0, 1)[batch.valid.T, None])

    def _seed(self, turn: int) -> int:
        """Its episodes are neither those of training nor those of evaluation."""
        return derive_seed(self.seed, Stream.LEARNER, turn)
