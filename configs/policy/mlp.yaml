# A feed-forward network. The action space chooses its head.
_target_: rlrun.parts.NetworkPolicy

cnn: null  # image encoder: nature or impala; null flattens images
hidden_sizes: [64, 64]  # widths of the dense layers, between any CNN and any recurrent layer
activation: tanh  # tanh, relu, leaky_relu, elu, silu or gelu
layer_norm: false  # normalise each dense layer before its activation
batch_norm: false  # batch renormalisation around the dense layers; for CrossQ alone
init: orthogonal  # weight initialisation: orthogonal (gain sqrt 2), xavier, kaiming or torch
output_gain: 0.01  # multiplies the initial weights of the output layer

memory: null  # recurrent layer: gru, lstm, lnlstm (layer-normalised LSTM) or null
memory_size: 64  # units of the recurrent layer
sequence_length: 64  # steps of backpropagation through time
previous_action: false  # append the previous action to the observation

head: auto  # auto; gaussian or categorical refuses the other kind of action space
init_std: 1.0  # initial standard deviation, where the bounds are -1 and 1; auto is less for more values
min_std: 1.0e-6  # lower limit on the standard deviation
max_std: null  # upper limit on the standard deviation; null for none
learn_std: true  # false holds the standard deviation at init_std; needs std_source=vector
std_source: vector  # vector (state-independent), shared (policy outputs) or network (its own MLP)
std_hidden_sizes: [32, 32]  # layer widths for std_source=network
std_parameterization: exp  # exp or softplus: maps a raw parameter to the standard deviation
squash: false  # pass sampled actions through tanh, as SAC and TD3 do
