# A value network of its own, fitted by squared error.
_target_: rlrun.parts.MlpBaseline

cnn: auto  # convolutions on images: nature, impala, null, or auto: nature if the policy has any
hidden_sizes: [64, 64]
activation: tanh  # or relu, leaky_relu, elu, silu, gelu
init: orthogonal  # or xavier, kaiming, torch
clip_range: null  # value clipping: moving a prediction further than this gains nothing

optimizer: adam  # or another of torch's, such as adamw, rmsprop or sgd
optimizer_kwargs: {}
lr: 1.0e-3
lr_schedule: constant  # or linear or cosine, down to zero
max_grad_norm: null
update_epochs: 5  # passes over each batch
minibatch_size: 256  # steps in a minibatch
n_minibatches: null  # or their number; setting either clears the other
