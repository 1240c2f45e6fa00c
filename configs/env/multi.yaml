# Several environments with matching spaces, as the tasks of one.
_target_: rlrun.parts.Multi
id: multi
tasks: []  # each an id, or {id, name, kwargs, max_episode_length, observation_keys}
order: round_robin  # round_robin takes the tasks in turn; uniform draws one per episode
one_hot: true  # append the task to each observation, one-hot
