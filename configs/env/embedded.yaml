# Actions are the latent input of a frozen policy from another run. Needs env.policy.
_target_: rlrun.parts.Embedded
id: ???  # the environment that the frozen policy acts in; env.kwargs and the rest describe it
policy: null  # the run or checkpoint that holds the frozen policy
latent_bound: 5.0  # clip latents to plus or minus this
action_scale: null  # the learner's outputs are the latents themselves
