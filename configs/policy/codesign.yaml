# A feed-forward controller, beside hardware parameters that are the same in every state.
_target_: rlrun.parts.CodesignPolicy

hidden_sizes: [32, 32]
activation: tanh  # or relu, leaky_relu, elu, silu, gelu
init_std: 0.5  # of the controller, where an action's bounds are -1 and 1
min_std: 0.15  # a controller that stops exploring holds the hardware where it is

n_hardware: 50  # the last values of an action; env=mass_spring has 50
hardware_init: null  # the share of its range at which each starts; null draws them
hardware_std: 0.3  # the first spread of the hardware that is tried, in the same units
learn_hardware: true  # false freezes it
