# Environments with like spaces, as the tasks of one. The other env keys apply to each of them.
_target_: rlrun.parts.Multi
id: multi
tasks: []  # each an id, or {id, name, kwargs, max_episode_length, observation_keys}
order: round_robin  # episodes take the tasks in turn; or uniform, at random
one_hot: true  # end each observation with the task, one-hot
