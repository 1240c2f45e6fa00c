"""PPO on CartPole, with the settings of job P."""

from benchmarks.race import PPO, SB3, Peer, Race

SETUPS = [("DummyVecEnv", 1), ("DummyVecEnv", 2), ("EnvPool", 1)]

run = Race(
    job="cartpole",
    words=f"{PPO} env=cartpole",
    epochs=50,
    warm_steps=2048,
    peers=[Peer(SB3, SETUPS, steps=8192, at_least=8.7)],
).run
