"""Job S: SAC on HalfCheetah, 256x256, with one update of 256 for each step."""

from benchmarks.race import SBX, Race

RACE = Race(
    job="sac",
    words="algo=sac env=half_cheetah algo.warmup_steps=500 batch_size=250",
    epochs=9,
    package=SBX,
    setups=[("DummyVecEnv", 1), ("EnvPool", 1)],
    warm_steps=750,
    peer_steps=1500,
    at_least=1,
)
run = RACE.run
