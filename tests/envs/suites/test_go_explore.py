"""Go-Explore on the real emulator."""

import pytest

from tests.support import assembled, assert_resumes_exactly, column, evaluate, table, train

pytestmark = pytest.mark.suite

BRIEF = ["batch_size=200", "sampler.n_envs=2", "algo.explore_steps=25"]


def test_the_recipe_resumes_exactly():
    cells = column(assert_resumes_exactly("experiment=go_explore_montezuma", *BRIEF), "cells")
    assert 1 < cells[0] < cells[-1]


def test_no_place_in_the_archive_has_lost_a_life():
    def lives(*words):
        with assembled("experiment=go_explore_montezuma", *BRIEF, *words) as (explorer, sampler, _):
            for _ in range(3):
                explorer.epoch(sampler, 0.0)
            with explorer.sampled_env(explorer.env).make() as env:
                places = explorer.archive.entries.values()
                return {env.set_task(place) or env.reset()[1]["lives"] for place in places}

    assert lives() == {6} < lives("algo.one_life=false")


def test_loading_the_emulators_state_leads_where_playing_again_does():
    words = ["algo=go_explore", "env=atari", "env.id=Alien", "env.max_episode_length=120", *BRIEF]
    loaded = train(*words, "n_epochs=2")
    played = train(*words, "n_epochs=2", "env.wrappers=[gymnasium.Wrapper]")
    assert table(loaded) == table(played)
    assert evaluate(loaded)["return_mean"] == column(loaded, "return_mean")[-1] > 0
