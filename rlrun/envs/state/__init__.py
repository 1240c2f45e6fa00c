"""Saving what an environment holds, with no help from its author.

`graph` finds the objects that it was made with, `watchers` tell which of them have changed, and
`serialization` turns those changes into bytes. `env_state` joins the three, and `replayable` adds
the replay of an episode.
"""
