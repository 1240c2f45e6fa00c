# TD7's policy, which also reads a learned embedding of the observation.
_target_: rlrun.parts.EmbeddingPolicy
width: 256  # of every layer and embedding, the critics' too
