# GAIL's discriminator and reward.
reward_sign: positive  # positive pays -log(1 - D); negative pays log D
absorbing: true  # end episodes in an absorbing state, which removes the bias of reward_sign
env_reward_weight: 0.0  # weight of the environment's own reward; 0 ignores it

discriminator_hidden_sizes: [32, 32]  # widths of the discriminator's layers
discriminator_activation: relu  # tanh, relu, leaky_relu, elu, silu or gelu
discriminator_layer_norm: false  # normalise each of its layers before the activation
discriminator_lr: 1.0e-3  # Adam's learning rate for the discriminator
discriminator_updates: 20  # gradient steps on the discriminator per epoch
discriminator_minibatch_size: 128  # expert steps per minibatch, with as many policy steps
