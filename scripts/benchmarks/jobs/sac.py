"""Job S: SAC on HalfCheetah, 256x256, with one update of 256 for each step."""

from benchmarks.race import BLAS, RLTOOLS, SBX, Peer, Race

JAX = Peer(SBX, [("DummyVecEnv", 1), ("EnvPool", 1)], steps=750, at_least=1.5)
RACE = Race(
    job="sac",
    words="algo=sac env=half_cheetah tuned=sac/plain algo.warmup_steps=500 batch_size=250",
    epochs=7,
    warm_steps=750,
    peers=[JAX, Peer(RLTOOLS, BLAS, steps=500, at_least=1.4)],
)
run = RACE.run
