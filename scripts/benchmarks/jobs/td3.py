"""Job D: TD3, with the settings of job S."""

from benchmarks.race import SBX, Race

run = Race(
    job="td3",
    words="algo=td3 env=half_cheetah algo.warmup_steps=500 batch_size=250",
    epochs=9,
    library=SBX,
    setups=[("DummyVecEnv", 1), ("EnvPool", 1)],
    warm_steps=750,
    peer_steps=1500,
    at_least=1,
).run
