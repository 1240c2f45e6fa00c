"""PPO on CartPole, with the settings of job P."""

from benchmarks.race import PPO, SB3, Race

run = Race(
    job="cartpole",
    words=f"{PPO} env=cartpole",
    epochs=50,
    package=SB3,
    setups=[("DummyVecEnv", 1), ("DummyVecEnv", 2), ("EnvPool", 1)],
    warm_steps=2048,
    peer_steps=16_384,
    at_least=5,
).run
