"""A model of Stable-Baselines3, as the settings of a run and the weights of its networks."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from torch import nn

from rlrun.algos.algorithm import Algorithm
from rlrun.envs.spaces import Spaces
from rlrun.errors import InputError
from rlrun.migration.archive import Archive, Layers
from rlrun.migration.settings import Translation, translate
from rlrun.nets.normalizers import CLIP, EPSILON, Moments

_SHARED = "mlp_extractor.shared_net"  # before release 1.8
_ON_POLICY = (_SHARED, "mlp_extractor.policy_net", "action_net")
_VALUE = (_SHARED, "mlp_extractor.value_net", "value_net")
_POLICY = {"sac": ("actor.latent_pi", "actor.mu"), "td3": ("actor.mu",), "dqn": ("q_net.q_net",)}


@dataclass(frozen=True)
class Model:
    archive: Archive
    statistics: Any  # of its `VecNormalize`, or None

    @property
    def _policy(self) -> Layers:
        return self.archive.layers(*_POLICY.get(self.archive.algo, _ON_POLICY))

    @property
    def _critics(self) -> list[Layers]:
        """Or the one value function."""
        if self.archive.algo not in _POLICY:
            return [self.archive.layers(*_VALUE)]
        names = (re.match(r"critic\.qf\d+", name) for name in self.archive.weights)
        return [self.archive.layers(name) for name in dict.fromkeys(n[0] for n in names if n)]

    def translation(self) -> Translation:
        algo, stats = self.archive.algo, self.statistics
        given, notes = self.archive.settings()
        if algo == "sac" and given.get("use_sde"):
            raise InputError("SAC with use_sde clips its means, which rlrun's policy cannot do.")
        pi, vf = (
            [len(bias) for _, bias in net[:-1]] for net in (self._policy, [*self._critics, []][0])
        )
        given["net_arch"] = {"pi": pi, "vf": vf}
        if algo in ("sac", "td3"):
            given["n_critics"] = len(self._critics)
        if (log_alpha := self.archive.variables.get("log_ent_coef")) is not None:
            given["ent_coef"] = f"auto_{log_alpha.detach().exp().item()}"
        if stats:
            given["normalize"] = {"norm_obs": stats.norm_obs, "norm_reward": stats.norm_reward}
            if stats.norm_obs and stats.clip_obs != CLIP:
                notes.append(
                    f"clip_obs: observations are clipped at {CLIP:g}, not {stats.clip_obs}."
                )
        translation = translate(algo, given)
        translation.notes += notes
        return translation

    @torch.no_grad()
    def fill(self, algorithm: Algorithm) -> None:
        """Give an untrained algorithm the model's weights and statistics."""
        networks, algo = algorithm.networks(), self.archive.algo
        policy: Any = getattr(algorithm.policy, "network", algorithm.policy)
        self._check(both := algorithm.policy.spaces)
        *hidden, (weight, bias) = self._policy
        if isinstance(both.action.space, spaces.MultiBinary):  # a logit for each bit becomes two
            weight, bias = (torch.stack([0 * x, x], 1).flatten(0, 1) for x in (weight, bias))
        self._copy([*policy.encoder.mlp, policy.head.output], [*hidden, (weight, bias)])
        if algo == "sac":
            self._copy([policy.head.std_layer], self.archive.layers("actor.log_std"))
        elif (log_std := self.archive.weights.get("log_std")) is not None and log_std.dim() == 1:
            policy.head.raw_std.copy_(log_std)
        if critics := networks.get("critics"):
            for index, layers in enumerate(self._critics):
                for own, (weight, bias) in zip(critics.layers, layers, strict=True):  # type: ignore[arg-type]
                    own.weight[index], own.bias[index, 0] = weight.T, bias
        elif baseline := networks.get("baseline"):
            self._copy(list(baseline.modules()), self._critics[0])
        if self.statistics:
            self._copy_statistics(algorithm)
        for name in networks.keys() & {"target_policy", "target_critics"}:
            networks[name].load_state_dict(networks[name.removeprefix("target_")].state_dict())

    def _check(self, both: Spaces) -> None:
        if both.observation.images:
            raise InputError("Only models of vectors can be imported, and this sees an image.")
        saved, space = self.archive.data.get("action_space", {}), both.action.space
        same = type(space).__name__ in str(saved.get(":type:"))
        for bound in ("low", "high") if same and isinstance(space, spaces.Box) else ():
            numbers = re.findall(r"-?(?:inf|[\d.]+(?:e[+-]?\d+)?)", str(saved.get(bound, "")))
            if len(numbers) == (own := getattr(space, bound).ravel()).size:
                same &= np.allclose(np.array(numbers, float), own, rtol=1e-4)
        if not same:
            raise InputError(
                f"{self.archive.path} was trained with other actions than {space}. Give the "
                "environment and the env.wrappers that it had."
            )

    def _copy(self, modules: list[Any], layers: Layers) -> None:
        dense = [module for module in modules if isinstance(module, nn.Linear)]
        if [own.weight.shape for own in dense] != [weight.shape for weight, _ in layers]:
            raise InputError(
                f"{self.archive.path} has {layers[0][0].shape[1]} inputs and {len(layers[-1][1])} "
                f"outputs, and this environment needs {dense[0].in_features} and "
                f"{dense[-1].out_features}. Give the environment and the env.wrappers that it had."
            )
        for own, (weight, bias) in zip(dense, layers, strict=True):
            own.weight.copy_(weight)
            own.bias.copy_(bias)

    def _copy_statistics(self, algorithm: Algorithm) -> None:
        stats, inputs = self.statistics, algorithm.policy.inputs
        if stats.norm_reward:
            self._set(algorithm.rewards.network, slice(1), stats.ret_rms)
        for path, leaf, columns in inputs.codec.vectors if stats.norm_obs else ():
            own = stats.obs_rms.get(path[0]) if isinstance(stats.obs_rms, dict) else stats.obs_rms
            if own is None and isinstance(leaf, spaces.Box):
                raise InputError(f"VecNormalize left out {path[0]}, and rlrun normalises all keys.")
            if own is not None:
                start = inputs.codec.vector.start
                place = slice(columns.start - start, columns.stop - start)
                self._set(inputs.vector_moments, place, own)

    def _set(self, moments: Moments, columns: slice, saved: Any) -> None:
        variance = np.ravel(saved.var) + self.statistics.epsilon - EPSILON
        if len(variance) != len(moments.mean[columns]):
            raise InputError("The VecNormalize file is of other observations than the model.")
        moments.count.fill_(max(1, round(float(saved.count))))
        moments.mean[columns] = torch.tensor(np.ravel(saved.mean), dtype=torch.float64)
        moments.variance[columns] = torch.tensor(variance, dtype=torch.float64)
