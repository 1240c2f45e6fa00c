"""Job P: PPO on HalfCheetah, 64x64, batches of 2,048 from 8 environments, 10 passes of 64."""

from benchmarks.race import PPO, SBX, Race

run = Race(
    job="ppo",
    words=f"{PPO} env=half_cheetah",
    epochs=50,
    package=SBX,
    setups=[("EnvPool", 1), ("DummyVecEnv", 1)],
    warm_steps=4096,
    peer_steps=28_672,
    at_least=3,
).run
