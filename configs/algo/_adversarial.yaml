# What GAIL adds to a policy gradient.
reward_sign: positive  # -log(1 - D); or negative, log D
absorbing: true  # judge terminations too, so that the sign favours neither long episodes nor short
env_reward_weight: 0.0  # how much of the environment's reward is added; 0 hides it

discriminator_hidden_sizes: [32, 32]
discriminator_activation: relu  # or tanh, leaky_relu, elu, silu, gelu
discriminator_lr: 1.0e-3  # of Adam
discriminator_updates: 20  # in each epoch
discriminator_minibatch_size: 128  # steps of the expert in each, and as many of the learner
