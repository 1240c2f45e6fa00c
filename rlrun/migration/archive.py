"""Reading a model that Stable-Baselines3 has saved: JSON and tensors, and none of its pickles."""

import base64
import io
import json
import pickle
import pickletools
import re
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from rlrun.errors import InputError

LARGEST = 1_000_000_000  # bytes in one member
_POLICIES = {"sac": "sac", "td3": "td3", "dqn": "dqn", "common": "a2c"}  # by their packages
_OFF_POLICY = "buffer_size learning_starts batch_size n_steps gradient_steps tau"
_ON_POLICY = "n_steps gae_lambda normalize_advantage"
_WITH_OPTIMIZER = f"{_ON_POLICY} ent_coef vf_coef max_grad_norm"
_SETTINGS = {
    "ppo": f"{_WITH_OPTIMIZER} batch_size n_epochs target_kl clip_range clip_range_vf",
    "a2c": _WITH_OPTIMIZER,
    "trpo": f"{_ON_POLICY} batch_size n_critic_updates target_kl cg_max_steps cg_damping "
    "line_search_shrinking_factor line_search_max_iter sub_sampling_factor",
    "sac": f"{_OFF_POLICY} ent_coef target_entropy target_update_interval",
    "td3": f"{_OFF_POLICY} policy_delay target_policy_noise target_noise_clip",
    "dqn": f"{_OFF_POLICY} exploration_fraction exploration_final_eps max_grad_norm "
    "target_update_interval exploration_initial_eps",
}
_IN_THE_WEIGHTS = {":type:", ":serialized:", "net_arch", "n_critics", "log_std_init", "use_sde"}
_RMSPROP = "<class 'torch.optim.rmsprop.RMSprop'>"
Layers = list[tuple[Tensor, Tensor]]  # the weight and bias of each


@dataclass(frozen=True)
class Archive:
    path: Path
    data: dict[str, Any]
    weights: dict[str, Tensor]
    variables: dict[str, Tensor]

    @staticmethod
    def read(path: Path) -> "Archive":
        try:
            with zipfile.ZipFile(path) as file:
                if max(member.file_size for member in file.infolist()) > LARGEST:
                    raise InputError(f"{path} holds a file of over {LARGEST / 1e9:g} GB.")
                data, weights = json.loads(file.read("data")), _tensors(file, "policy.pth")
                return Archive(path, dict(data), weights, _tensors(file, "pytorch_variables.pth"))
        except InputError:
            raise
        except OSError as error:
            raise InputError(f"Cannot read {path}: {error.strerror}.") from None
        except pickle.UnpicklingError:
            raise InputError(f"The weights in {path} are not plain tensors.") from None
        except (zipfile.BadZipFile, zlib.error, KeyError, ValueError, RuntimeError) as error:
            raise InputError(f"{path} is not a model of Stable-Baselines3: {error}") from None

    @property
    def algo(self) -> str:
        module = str(self.data.get("policy_class", {}).get("__module__"))
        package = re.fullmatch(r"stable_baselines3\.(\w+)\.policies", module)
        if not (algo := _POLICIES.get(package[1] if package else "")):
            raise InputError(
                f"The policy in {self.path} is from {module}. Models can be imported from PPO, "
                "A2C, TRPO, SAC, TD3, DDPG and DQN, with their own MLP policies."
            )
        marks = {"clip_range": "ppo", "cg_max_steps": "trpo"}
        return next((name for key, name in marks.items() if key in self.data), algo)

    @property
    def was_normalised(self) -> bool | None:
        """Whether it was trained under `VecNormalize`. An off-policy model does not tell."""
        return None if "buffer_size" in self.data else bool(self.data.get("_last_original_obs"))

    def layers(self, *prefixes: str) -> Layers:
        """The dense layers whose names begin with each of these in turn."""
        found = []
        for prefix in prefixes:
            pattern = rf"{re.escape(prefix)}(\.\d+)?\.weight"
            names = [n.removesuffix("weight") for n in self.weights if re.fullmatch(pattern, n)]
            found += [(self.weights[f"{n}weight"], self.weights[f"{n}bias"]) for n in names]
        return found

    def settings(self) -> tuple[dict[str, Any], list[str]]:
        """By the names of the Zoo's files, and a note on each that cannot be read."""
        data, options = self.data, self.data.get("policy_kwargs") or {}
        custom = "features_extractor_class" in options
        if custom or any("features_extractor" in name for name in self.weights):
            raise InputError(f"{self.path} has a CNN or its own features, and only MLPs import.")
        names = ["n_envs", "gamma", "learning_rate", "use_sde", *_SETTINGS[self.algo].split()]
        given = {name: _value(data[name]) for name in names if data.get(name) is not None}
        notes = [
            f"{name}: it is code, so the default takes its place."
            for name in given
            if given[name] is None
        ]
        given = {name: value for name, value in given.items() if value is not None}
        given |= {name: value for name, value in options.items() if name not in _IN_THE_WEIGHTS}
        if self.algo == "a2c":
            given["use_rms_prop"] = "RMSprop" in str(given.get("optimizer_class"))
            if given["use_rms_prop"] and given["optimizer_class"] == _RMSPROP:
                del given["optimizer_class"]
                given["rms_prop_eps"] = given.pop("optimizer_kwargs", {}).get("eps", 1e-8)
        if steps := data.get("_total_timesteps"):
            given["n_timesteps"] = steps
        if pair := _train_freq(data.get("train_freq")):
            given["train_freq"] = pair
        if "Her" in str(data.get("replay_buffer_class")):
            given["replay_buffer_class"] = "HerReplayBuffer"
        if noise := data.get("action_noise"):
            sigma = re.search(
                r"\d[\d.]*(e[+-]?\d+)?",
                str(noise.get("_sigma", noise.get("_base_noise"))).split("sigma=")[-1],
            )
            given["noise_std"] = sigma[0] if sigma else 0.1
            given["noise_type"] = "ornstein-uhlenbeck" if "Ornstein" in str(noise) else "normal"
        return given, notes


def _tensors(file: zipfile.ZipFile, name: str) -> dict[str, Tensor]:
    if name != "policy.pth" and name not in file.namelist():
        return {}
    return dict(torch.load(io.BytesIO(file.read(name)), map_location="cpu", weights_only=True))


def _value(saved: Any) -> Any:
    """A pickled value has its attributes beside it as text, and those of a schedule will do."""
    if not isinstance(saved, dict):
        return saved
    text = str({name: value for name, value in saved.items() if not name.startswith(":")})
    found = dict(re.findall(r"(val|start|end|initial_value)'?(?:=|: )([\d.e+-]+)", text))
    if falls := found.get("initial_value") or (float(found.get("end", 1)) == 0 and found["start"]):
        return f"lin_{falls}"
    return found.get("val")


def _train_freq(saved: Any) -> list[Any] | None:
    """From the pickle's instructions, which are listed and not followed."""
    if not isinstance(saved, dict):
        return None
    listed = [value for _, value, _ in pickletools.genops(base64.b64decode(saved[":serialized:"]))]
    counts = [value for value in listed[2:] if isinstance(value, int)]  # after its version and size
    return [counts[0], "episode" if "episode" in listed else "step"] if counts else None


class _Attributes:
    """Stands for a class of Stable-Baselines3, which then need not be installed."""


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        theirs = module.partition(".")[0] in ("stable_baselines3", "gym")
        return _Attributes if theirs else super().find_class(module, name)


def read_statistics(path: Path, *, trusted: bool) -> Any:
    """The attributes of a saved `VecNormalize`."""
    if not trusted:
        raise InputError(f"{path} is a pickle, which can run code. If you trust it, add --trust.")
    try:
        with path.open("rb") as file:
            saved = _Unpickler(file).load()
    except Exception as error:  # a pickle can raise anything
        raise InputError(f"Cannot read {path}: {error}") from None
    if not hasattr(saved, "norm_obs"):
        raise InputError(f"{path} is not a saved VecNormalize.")
    return saved
