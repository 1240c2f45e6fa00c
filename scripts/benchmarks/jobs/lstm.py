"""PPO on CartPole with one LSTM of 64 units under both heads, in 10 passes of 128."""

from benchmarks.race import CONTRIB, Peer, Race

run = Race(
    job="lstm",
    words="env=cartpole tuned=ppo/plain policy=lstm policy.hidden_sizes=[] baseline=shared",
    epochs=10,
    warm_steps=2048,
    peers=[Peer(CONTRIB, [("DummyVecEnv", 1), ("DummyVecEnv", 2)], steps=4096, at_least=6)],
).run
