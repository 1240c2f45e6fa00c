"""CrossQ on HalfCheetah, 256x256, with one update of 256 for each step."""

from benchmarks.race import CONTRIB, SBX, Peer, Race

run = Race(
    job="crossq",
    words="algo=crossq env=half_cheetah algo.warmup_steps=500 batch_size=250",
    epochs=7,
    warm_steps=750,
    peers=[Peer(SBX, [("DummyVecEnv", 1)], steps=750, at_least=1.3)],
    home=CONTRIB,
).run
