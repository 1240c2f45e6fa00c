# What every algorithm that takes minibatch gradient steps has.
optimizer: adam  # or another of torch's, such as adamw, rmsprop or sgd
optimizer_kwargs: {}  # as in algo.optimizer_kwargs.eps=1e-5
lr: 3.0e-4
lr_schedule: constant  # or linear or cosine, down to zero
adaptive_lr_kl: null  # halve or double the learning rate to hold each epoch's KL near this
max_grad_norm: 0.5  # clip the gradient to this length; null for no clipping
update_epochs: 1  # passes over each batch
minibatch_size: null  # steps in a minibatch
n_minibatches: 1  # or their number; setting either clears the other
target_kl: null  # end an epoch's passes once the KL is above this
