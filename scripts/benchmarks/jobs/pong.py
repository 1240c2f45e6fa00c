"""PPO on Pong from pixels: batches of 1,024 from 8 environments, 4 passes of 256."""

from benchmarks.race import SB3, Peer, Race

SETUPS = [("EnvPool", 2), ("DummyVecEnv", 2), ("SubprocVecEnv", 2)]

run = Race(
    job="pong",
    words="experiment=ppo2_atari",
    epochs=5,
    warm_steps=1024,
    peers=[Peer(SB3, SETUPS, steps=2048, at_least=1.2)],
).run
