# A feed-forward controller, beside hardware parameters that are the same in every state.
_target_: rlrun.parts.CodesignPolicy

hidden_sizes: [32, 32]  # widths of the controller's layers
activation: tanh  # tanh, relu, leaky_relu, elu, silu or gelu
init_std: 0.5  # the controller's initial standard deviation, where the bounds are -1 and 1
min_std: 0.15  # lower limit on the controller's standard deviation

n_hardware: 50  # how many of the action's last values are hardware
hardware_init: null  # initial value as a share of the range; null draws logits from -5 to 5
hardware_std: 0.3  # the hardware's initial standard deviation, in the units of init_std
learn_hardware: true  # false freezes the hardware and removes its noise
