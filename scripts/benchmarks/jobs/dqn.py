"""Plain DQN on CartPole, 256x256, with 128 updates of 64 after every 256 steps."""

from benchmarks.race import SB3, Peer, Race

WORDS = "algo=dqn env=cartpole ~tuned algo.double=false algo.n_step=1 algo.minibatch_size=64"
WORDS += " algo.cycle_steps=256 algo.updates_per_step=0.5 algo.exploration_fraction=0"
WORDS += " algo.random_repeat=1"

run = Race(
    job="dqn",
    words=f"{WORDS} batch_size=1024",
    epochs=24,
    warm_steps=2048,
    peers=[Peer(SB3, [("DummyVecEnv", 1), ("DummyVecEnv", 2)], steps=4096, at_least=4)],
).run
