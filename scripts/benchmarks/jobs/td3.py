"""Job D: TD3, with the settings of job S."""

from dataclasses import replace

from benchmarks.jobs.sac import JAX, RACE

run = replace(RACE, job="td3", words=RACE.words.replace("algo=sac", "algo=td3"), peers=[JAX]).run
