# A separate value network, fitted by squared error.
_target_: rlrun.parts.MlpBaseline

cnn: auto  # image encoder: nature, impala or null; auto is nature if the policy has a CNN
hidden_sizes: [64, 64]  # widths of the dense layers
activation: tanh  # tanh, relu, leaky_relu, elu, silu or gelu
layer_norm: false  # normalise each dense layer before its activation
init: orthogonal  # weight initialisation: orthogonal, xavier, kaiming or torch
clip_range: null  # PPO's value clipping range; null for no clipping

optimizer: adam  # adam, or another torch optimiser such as adamw, rmsprop or sgd
optimizer_kwargs: {}  # arguments of the optimiser, such as eps or weight_decay
lr: 1.0e-3  # learning rate
lr_schedule: constant  # constant; linear or cosine decay to zero over the budget; or auto
warmup_epochs: 0  # epochs over which the learning rate rises to its full value
max_grad_norm: null  # clip the gradient to this norm; null for no clipping
update_epochs: 5  # passes over each batch
minibatch_size: 256  # steps per minibatch; clears n_minibatches
n_minibatches: null  # minibatches per pass; clears minibatch_size
