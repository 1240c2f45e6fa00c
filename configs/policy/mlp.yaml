# A feed-forward network. The action space chooses its head.
_target_: rlrun.parts.NetworkPolicy

cnn: null  # convolutions on images: nature or impala; null flattens them
hidden_sizes: [64, 64]  # dense layers, after the convolutions and before the memory
activation: tanh  # or relu, leaky_relu, elu, silu, gelu
init: orthogonal  # or xavier, kaiming, torch
output_gain: 0.01  # scales the last layer's first weights, so that actions start alike everywhere

memory: null  # gru, lstm or lnlstm
memory_size: 64  # its units
sequence_length: 64  # steps that gradients flow back through it
previous_action: false  # show the policy its last action

head: auto  # gaussian or categorical refuses any other kind of action space
init_std: 1.0  # of the Gaussian over continuous actions
min_std: 1.0e-6
max_std: null
learn_std: true
std_source: vector  # the same in every state; or outputs of the shared network; or its own network
std_hidden_sizes: [32, 32]  # of that network
std_parameterization: exp  # or softplus
squash: false  # pass each draw through tanh, as SAC and TD3 do
