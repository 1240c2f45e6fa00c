"""PPO on Pong from pixels: batches of 1,024 from 8 environments, 4 passes of 256."""

from benchmarks.race import SB3, Race

run = Race(
    job="pong",
    words="experiment=ppo2_atari",
    epochs=5,
    package=SB3,
    setups=[("EnvPool", 2), ("DummyVecEnv", 2), ("SubprocVecEnv", 2)],
    warm_steps=1024,
    peer_steps=4096,
    at_least=1.2,
).run
