"""SAC on Pendulum, 64x64, with one update of 100 for each step."""

from benchmarks.race import BLAS, RLTOOLS, Peer, Race

NETWORKS = "policy.hidden_sizes=[64,64] algo.critic_hidden_sizes=[64,64] algo.minibatch_size=100"

run = Race(
    job="small_sac",
    words=f"algo=sac env=pendulum tuned=sac/plain {NETWORKS} algo.warmup_steps=100 batch_size=1000",
    epochs=7,
    warm_steps=1000,
    peers=[Peer(RLTOOLS, BLAS, steps=6000, at_least=0.8)],
).run
