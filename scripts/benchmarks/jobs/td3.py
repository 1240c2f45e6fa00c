"""Job D: TD3, with the settings of job S."""

from dataclasses import replace

from benchmarks.jobs.sac import JAX, RACE

WORDS = "algo=td3 env=half_cheetah algo.warmup_steps=500 batch_size=250"
run = replace(RACE, job="td3", words=WORDS, peers=[JAX]).run
