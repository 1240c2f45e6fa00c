"""What other trainers call rlrun's keys, for telling a user which one they mean."""

from collections.abc import Collection

# The names of Stable-Baselines3, its Zoo, OpenAI Baselines, garage, CleanRL and rsl_rl, under the
# keys that they may mean. The first that the run has is the one to suggest.
_NAMES = {
    "algo.discount": "gamma",
    "algo.gae_lambda": "lam lambda gae_lam",
    "algo.lr baseline.lr": "learning_rate policy_lr",
    "algo.critic_lr baseline.lr": "vf_lr vf_stepsize qf_lr q_lr",
    "algo.lr_schedule": "anneal_lr schedule",
    "algo.update_epochs": "n_epochs noptepochs num_learning_epochs max_optimization_epochs",
    "algo.minibatch_size baseline.minibatch_size": "batch_size buffer_batch_size",
    "algo.n_minibatches": "nminibatches num_minibatches num_mini_batches",
    "algo.clip_range": "cliprange clip_coef clip_param lr_clip_range",
    "baseline.clip_range": "clip_range_vf clip_vloss use_clipped_value_loss",
    "algo.entropy_coeff algo.temperature": "ent_coef entropy_coef entcoeff policy_ent_coeff",
    "algo.temperature": "alpha fixed_alpha",
    "algo.center_adv": "normalize_advantage norm_adv",
    "algo.max_kl_step": "max_kl target_kl step_size",
    "algo.adaptive_lr_kl": "desired_kl",
    "algo.cg_iterations": "cg_max_steps cg_iters",
    "algo.cg_damping": "reg_coeff",
    "baseline.update_epochs": "n_critic_updates vf_iters",
    "baseline.value_coeff baseline.lr": "vf_coef value_loss_coef",
    "algo.warmup_steps": "learning_starts min_buffer_size",
    "algo.cycle_steps": "train_freq train_frequency",
    "algo.updates_per_step": "gradient_steps",
    "algo.polyak": "tau target_update_tau",
    "algo.target_interval": "target_update_interval target_network_frequency",
    "algo.final_epsilon": "exploration_final_eps end_e",
    "algo.action_noise": "noise_std exploration_noise",
    "algo.target_noise": "target_policy_noise policy_noise",
    "algo.policy_delay": "policy_frequency",
    "algo.dropped_quantiles": "top_quantiles_to_drop_per_net",
    "algo.replay": "replay_buffer_class",
    "policy.hidden_sizes": "net_arch actor_hidden_dims",
    "algo.critic_hidden_sizes baseline.hidden_sizes": "critic_hidden_dims",
    "policy.activation": "activation_fn hidden_nonlinearity",
    "policy.init_std": "log_std_init init_noise_std",
    "policy.init": "ortho_init",
    "env.normalize_obs": "normalize norm_obs empirical_normalization",
    "env.normalize_reward": "norm_reward",
    "env.max_episode_length": "max_episode_steps max_path_length",
    "env.wrappers": "env_wrapper",
    "sampler.n_envs": "num_envs num_env",
    "batch_size": "n_steps nsteps num_steps num_steps_per_env",
    "total_steps": "total_timesteps n_timesteps num_timesteps",
    "n_epochs": "max_iterations",
    "eval.every_steps": "eval_freq",
    "eval.episodes": "n_eval_episodes eval_episodes",
    "checkpoint.every": "save_interval save_freq",
}
_DIFFERENCES = {
    "batch_size": "It counts an epoch's steps over all environments.",
    "algo.polyak": "It is 1 - tau.",
    "algo.cycle_steps": "It counts steps over all environments.",
    "algo.updates_per_step": "It is gradient_steps / algo.cycle_steps.",
    "algo.target_interval": "It counts updates, not steps.",
    "policy.init_std": "It is no logarithm.",
}


def advice_for(key: str, known: Collection[str]) -> str | None:
    """For a `key` that does not exist, if another trainer has one of its name."""
    section, _, name = key.rpartition(".")
    if "kwargs" in section or (section == "env" and name in ("gamma", "alpha", "tau", "n_steps")):
        return None  # an argument of the environment
    meant = (ours.split() for ours, theirs in _NAMES.items() if name in theirs.split())
    found = [ours for options in meant for ours in options if ours in known]
    if not found:
        return None
    ours = next((each for each in found if section and each.startswith(f"{section}.")), found[0])
    return f"Did you mean {ours}? {_DIFFERENCES.get(ours, '')}".strip()
