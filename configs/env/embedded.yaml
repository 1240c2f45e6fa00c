# Actions are the latent input of a frozen policy from another run. Needs env.policy.
_target_: rlrun.parts.Embedded
id: ???  # the environment that the frozen policy acts in; env.kwargs and the rest describe it
policy: null  # a run, or one of its checkpoints; its inputs beyond the observation are the latent
latent_bound: 5.0  # latents are clipped to plus or minus this
action_scale: null  # the learner's outputs are the latents themselves
