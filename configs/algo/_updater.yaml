# Minibatch gradient steps.
optimizer: adam  # adam, or another torch optimiser such as adamw, rmsprop or sgd
optimizer_kwargs: {}  # arguments of the optimiser, such as eps or weight_decay
lr: 3.0e-4  # learning rate
lr_schedule: constant  # constant; linear or cosine decay to zero over the budget; or auto
adaptive_lr_kl: null  # halve or double the learning rate to keep each epoch's KL near this
max_grad_norm: 0.5  # clip the gradient to this norm; null for no clipping
update_epochs: 1  # passes over each batch
minibatch_size: null  # steps per minibatch; clears n_minibatches
n_minibatches: 1  # minibatches per pass; clears minibatch_size
target_kl: null  # end the epoch's update at the first minibatch whose KL exceeds this
kl_backoff: false  # with target_kl: shorten an update that overshoots, and lower a rate that is too high
