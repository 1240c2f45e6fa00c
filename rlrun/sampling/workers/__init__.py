"""Carrying the collector into other processes, on this machine or on a Ray cluster.

    learner                         spawner (one helper process)       workers
    pool -> handle ----+-- spawner --> forker, or Ray's relay -------> worker -> collector
            (one each) +------------------ requests and replies ------>

The learner sees only connections, so surviving a lost worker is the same code for both samplers.
"""
