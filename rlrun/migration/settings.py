"""Stable-Baselines3's settings as rlrun's keys. What is left out gets that library's default."""

import math
import re
import reprlib
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from rlrun.config.keys import Config
from rlrun.errors import InputError

_ACTIVATIONS = {"Tanh": "tanh", "ReLU": "relu", "LeakyReLU": "leaky_relu"}
_ACTIVATIONS |= {"ELU": "elu", "SiLU": "silu", "GELU": "gelu"}
_MLP_POLICIES = ("MlpPolicy", "MultiInputPolicy")
_WITHOUT_EFFECT = {"verbose", "device", "tensorboard_log", "optimize_memory_usage", "seed"}
_OF_GSDE = {"sde_sample_freq", "use_sde_at_warmup", "use_expln", "full_std", "clip_mean"}


@dataclass
class Translation:
    """Each setting is taken from `given` as it is used, so what remains was not carried over."""

    algo: str
    given: dict[str, Any]
    keys: Config = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def number(self, name: str, default: float | None) -> Any:
        if (value := self.given.pop(name, default)) is None:
            return None
        try:
            if math.isfinite(number := float(value)):
                return int(number) if number.is_integer() and abs(number) < 1e15 else number
        except (TypeError, ValueError):
            pass
        raise InputError(f"{name} must be a number, and is {reprlib.repr(value)}.")

    def copy(self, **keys_and_defaults: tuple[str, float | None]) -> None:
        for name, (key, default) in keys_and_defaults.items():
            self.keys[key] = self.number(name, default)

    def scheduled(self, name: str, default: float, *keys: str) -> None:
        """`lin_0.1` falls from 0.1 to zero."""
        falls = str(self.given.get(name)).startswith("lin_")
        if falls:
            self.given[name] = self.given[name].removeprefix("lin_")
        value = self.number(name, default)
        for key in keys:
            self.keys |= {key: value, f"{key}_schedule": "linear" if falls else "constant"}

    def mapping(self, name: str) -> dict[str, Any]:
        if not isinstance(value := self.given.pop(name, None) or {}, dict):
            raise InputError(f"{name} must be a dict, and is {reprlib.repr(value)}.")
        return dict(value)


def translate(algo: str, given: dict[str, Any]) -> Translation:
    t = Translation(algo, dict(given))
    if (policy := t.given.pop("policy", "MlpPolicy")) not in _MLP_POLICIES:
        raise InputError(
            f"Only settings for an MLP can be imported, and the policy is {reprlib.repr(policy)}. "
            "For images, start from policy=cnn, or from env=atari."
        )
    t.given |= t.mapping("policy_kwargs")
    t.copy(
        n_timesteps=("total_steps", 1_000_000),
        n_envs=("sampler.n_envs", 1),
        gamma=("algo.discount", 0.99),
    )
    if "frame_stack" in t.given:
        t.copy(frame_stack=("env.frame_stack", 1))
    _normalisation(t)
    if t.given.pop("use_sde", False):
        t.notes.append("use_sde: rlrun has no gSDE, so actions get plain Gaussian noise.")
        t.given.pop("log_std_init", None)  # which is of another quantity there
    ALGORITHMS[algo](t)
    left = {name: x for name, x in t.given.items() if name not in _WITHOUT_EFFECT | _OF_GSDE}
    t.notes += [f"{name}: {reprlib.repr(value)}" for name, value in left.items()]
    return t


def _normalisation(t: Translation) -> None:
    options = t.given.pop("normalize", False)
    on, options = bool(options), dict(options) if isinstance(options, dict) else {}
    t.keys["env.normalize_obs"] = on and bool(options.pop("norm_obs", True))
    t.keys["env.normalize_reward"] = on and bool(options.pop("norm_reward", True))
    t.given |= {f"normalize.{name}": value for name, value in options.items()}


def _networks(t: Translation, sizes: list[int], activation: str, critic: str | None) -> None:
    """`critic` begins the names of the critics' keys."""
    arch = t.given.pop("net_arch", None)
    arch = sizes if arch is None else arch
    shared, own = (arch, {}) if isinstance(arch, list | tuple) else ([], arch)
    if shared and isinstance(shared[-1], dict):  # as releases before 1.8 wrote it
        *shared, own = shared
    try:
        pi, vf = ([*shared, *own.get(a, own.get(b, ()))] for a, b in (("pi", "pi"), ("vf", "qf")))
        pi, vf = ([int(width) for width in widths] for widths in (pi, vf))
    except (AttributeError, TypeError, ValueError):
        raise InputError(f"net_arch must hold widths, and is {reprlib.repr(arch)}.") from None
    name = re.findall(r"\w+", str(t.given.pop("activation_fn", activation)) or "none")[-1:]
    if not name or name[0] not in _ACTIVATIONS:
        raise InputError(f"The activation {''.join(name)} is not one of {', '.join(_ACTIVATIONS)}.")
    for prefix, widths in (("policy.", pi), (critic, vf)):
        if prefix:
            t.keys |= {f"{prefix}hidden_sizes": widths, f"{prefix}layer_norm": False}
            t.keys[f"{prefix}activation"] = _ACTIVATIONS[name[0]]


def _on_policy(t: Translation, n_steps: int, gae_lambda: float, *, center: bool) -> None:
    _networks(t, [64, 64], "Tanh", "baseline.")
    init = "orthogonal" if t.given.pop("ortho_init", True) else "torch"
    t.keys |= {
        "batch_size": t.number("n_steps", n_steps) * t.keys["sampler.n_envs"],
        "algo.gae_lambda": t.number("gae_lambda", gae_lambda),
        "algo.center_adv": bool(t.given.pop("normalize_advantage", center)),
        "env.action_scale": 1.0 if t.given.get("squash_output") else None,
        "policy.squash": bool(t.given.pop("squash_output", False)),
        "policy.init_std": math.exp(min(t.number("log_std_init", 0), 20)),
        "policy.init": init,
        "policy.output_gain": 0.01 if init == "orthogonal" else 1.0,
        "baseline.init": init,
        "baseline.warmup_epochs": 0,
    }


def _one_optimizer(t: Translation, lr: float, optimizer: str, eps: float) -> None:
    """Stable-Baselines3 trains both networks together, so the baseline gets the same settings."""
    t.scheduled("learning_rate", lr, "algo.lr", "baseline.lr")
    t.copy(ent_coef=("algo.entropy_coeff", 0))
    limit = t.number("max_grad_norm", 0.5)
    for part in ("algo", "baseline"):
        t.keys |= {f"{part}.optimizer": optimizer, f"{part}.optimizer_kwargs.eps": eps}
        t.keys[f"{part}.max_grad_norm"] = limit
    if t.number("vf_coef", 0.5) != 0.5:
        t.notes.append(
            "vf_coef: the baseline has its own optimiser, which a weight hardly affects."
        )


def _ppo(t: Translation) -> None:
    _on_policy(t, 2048, 0.95, center=True)
    _one_optimizer(t, 3e-4, "adam", 1e-5)
    t.scheduled("clip_range", 0.2, "algo.clip_range")
    t.copy(clip_range_vf=("baseline.clip_range", None))
    passes, size = t.number("n_epochs", 10), min(t.number("batch_size", 64), t.keys["batch_size"])
    for part in ("algo", "baseline"):
        t.keys |= {f"{part}.update_epochs": passes, f"{part}.minibatch_size": size}
    t.keys["algo.target_kl"] = (kl := t.number("target_kl", None)) and 1.5 * kl
    t.keys["algo.kl_backoff"] = False


def _a2c(t: Translation) -> None:
    _on_policy(t, 5, 1.0, center=False)
    optimizer = "rmsprop" if t.given.pop("use_rms_prop", True) else "adam"
    _one_optimizer(t, 7e-4, optimizer, t.number("rms_prop_eps", 1e-5))


def _trpo(t: Translation) -> None:
    _on_policy(t, 2048, 0.95, center=True)
    t.scheduled("learning_rate", 1e-3, "baseline.lr")
    t.copy(
        batch_size=("baseline.minibatch_size", 128),
        n_critic_updates=("baseline.update_epochs", 10),
        target_kl=("algo.max_kl_step", 0.01),
        cg_max_steps=("algo.cg_iterations", 15),
        cg_damping=("algo.cg_damping", 0.1),
        line_search_shrinking_factor=("algo.backtrack_ratio", 0.8),
        line_search_max_iter=("algo.max_backtracks", 10),
    )
    t.keys |= {"algo.max_kl_step_schedule": "constant", "algo.entropy_coeff": 0}
    t.keys["algo.fisher_fraction"] = 1 / max(t.number("sub_sampling_factor", 1), 1)


def _off_policy(t: Translation, lr: float, minibatch: int, train_freq: int) -> None:
    t.scheduled("learning_rate", lr, "algo.lr")
    t.copy(
        buffer_size=("algo.buffer_size", 1_000_000),
        learning_starts=("algo.warmup_steps", 100),
        batch_size=("algo.minibatch_size", minibatch),
        n_steps=("algo.n_step", 1),
    )
    unit, updates = "step", t.number("gradient_steps", 1)
    if isinstance(pair := t.given.get("train_freq"), list | tuple) and len(pair) == 2:
        t.given["train_freq"], unit = pair
    cycle = max(t.number("train_freq", train_freq), 1) * t.keys["sampler.n_envs"]
    if unit == "episode":
        t.keys |= {"batch_episodes": cycle, "algo.cycle_steps": 1, "algo.updates_per_step": 1.0}
        t.notes += ["gradient_steps: there is one update for each step."] * (updates != -1)
    else:
        t.keys |= {"batch_size": cycle * math.ceil(500 / cycle), "algo.cycle_steps": cycle}
        t.keys["algo.updates_per_step"] = 1.0 if updates == -1 else updates / cycle
    t.keys["algo.replay"] = "uniform"
    if str(t.given.get("replay_buffer_class")).endswith("HerReplayBuffer"):
        del t.given["replay_buffer_class"]
        options = t.mapping("replay_buffer_kwargs")
        t.given["n_sampled_goal"] = options.pop("n_sampled_goal", 4)
        t.keys |= {"algo.replay": "her", "algo.her_ratio": t.number("n_sampled_goal", 4)}
        same = [("goal_selection_strategy", "future"), ("online_sampling", True)]
        t.given |= {name: value for name, value in options.items() if (name, value) not in same}


def _soft(t: Translation, lr: float, critics: list[int] | None = None) -> None:
    _off_policy(t, lr, 256, 1)
    t.given.setdefault("net_arch", {"pi": [256, 256], "qf": critics or [256, 256]})
    _networks(t, [256, 256], "ReLU", "algo.critic_")
    t.copy(n_critics=("algo.n_critics", 2))
    t.given.pop("log_std_init", None)  # which only gSDE reads
    start = str(t.given.pop("ent_coef", "auto"))
    t.given["ent_coef"] = start.removeprefix("auto").removeprefix("_") or 1.0
    t.keys |= {
        "algo.learn_temperature": "auto" in start,
        "algo.temperature": t.number("ent_coef", 1),
    }
    if t.given.get("target_entropy") == "auto" or "auto" not in start:
        t.given.pop("target_entropy", None)
    t.copy(target_entropy=("algo.target_entropy", None))


def _sac(t: Translation) -> None:
    _soft(t, 3e-4)
    t.keys["algo.polyak"] = 1 - t.number("tau", 0.005)
    if t.given.get("target_update_interval") == 1:
        del t.given["target_update_interval"]


def _tqc(t: Translation) -> None:
    _sac(t)
    t.copy(
        n_quantiles=("algo.n_quantiles", 25),
        top_quantiles_to_drop_per_net=("algo.dropped_quantiles", 2),
    )


def _crossq(t: Translation) -> None:
    _soft(t, 1e-3, [1024, 1024])
    t.copy(policy_delay=("algo.policy_delay", 3))


def _td3(t: Translation) -> None:
    _off_policy(t, 1e-3, 256, 1)
    _networks(t, [400, 300], "ReLU", "algo.critic_")
    twin = t.algo == "td3"
    t.copy(
        n_critics=("algo.n_critics", 2 if twin else 1),
        policy_delay=("algo.policy_delay", 2 if twin else 1),
        target_policy_noise=("algo.target_noise", 0.2 * twin),
        target_noise_clip=("algo.target_noise_clip", 0.5),
        noise_std=("algo.action_noise", 0),
    )
    t.keys["algo.polyak"] = 1 - t.number("tau", 0.005)
    if t.given.pop("noise_type", "normal") != "normal":
        t.notes.append("noise_type: the noise is Gaussian, and independent from step to step.")


def _dqn(t: Translation) -> None:
    quantiles = t.algo == "qr_dqn"
    _off_policy(t, 5e-5 if quantiles else 1e-4, 32, 4)
    _networks(t, [64, 64], "ReLU", None)
    t.copy(
        exploration_fraction=("algo.exploration_fraction", 0.005 if quantiles else 0.1),
        exploration_final_eps=("algo.final_epsilon", 0.01 if quantiles else 0.05),
        max_grad_norm=("algo.max_grad_norm", None if quantiles else 10),
    )
    if quantiles:
        t.copy(n_quantiles=("algo.n_atoms", 200))
    # It counts steps, and a round of updates is never interrupted by a copy.
    steps = max(t.number("target_update_interval", 10_000), t.keys["algo.cycle_steps"])
    t.keys["algo.target_interval"] = max(1, round(steps * t.keys["algo.updates_per_step"]))
    t.keys |= {"algo.double": False, "algo.random_repeat": 1.0}
    for name in ("tau", "exploration_initial_eps"):
        if t.given.get(name) == 1:
            del t.given[name]


ALGORITHMS: dict[str, Callable[[Translation], None]] = {
    "ppo": _ppo,
    "a2c": _a2c,
    "trpo": _trpo,
    "sac": _sac,
    "tqc": _tqc,
    "crossq": _crossq,
    "td3": _td3,
    "ddpg": _td3,
    "dqn": _dqn,
    "qr_dqn": _dqn,
}
