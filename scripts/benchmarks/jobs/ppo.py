"""Job P: PPO on HalfCheetah, 64x64, batches of 2,048 from 8 environments, 10 passes of 64."""

from benchmarks.race import BLAS, PPO, RLTOOLS, SBX, Peer, Race

RACE = Race(
    job="ppo",
    words=f"{PPO} env=half_cheetah",
    epochs=50,
    warm_steps=4096,
    peers=[
        Peer(SBX, [("EnvPool", 1), ("DummyVecEnv", 1)], steps=16_384, at_least=5),
        Peer(RLTOOLS, BLAS, steps=32_768, at_least=1.5),
    ],
)
run = RACE.run
