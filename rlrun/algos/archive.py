"""The cells that Go-Explore has reached, each with the best way there."""

import numpy as np

from rlrun.envs.returning import Place
from rlrun.types import State


class Archive:
    def __init__(self, start: Place) -> None:
        self.places = {start.cell: start}
        self.seen = {start.cell: 0}  # explorations that have met each, since its place was found

    def choose(self, rng: np.random.Generator, count: int) -> list[Place]:
        """Cells that are seldom seen lie at the edge of what is known."""
        weight, places = (1.0 + np.array([*self.seen.values()])) ** -0.5, [*self.places.values()]
        return [places[i] for i in rng.choice(len(places), count, p=weight / weight.sum())]

    def offer(self, place: Place) -> None:
        """Keep it if its cell is new, or it scores more, or as much in fewer steps."""
        old = self.places.get(place.cell)
        if old is None or (place.score, -len(place.actions)) > (old.score, -len(old.actions)):
            self.places[place.cell], self.seen[place.cell] = place, 0

    def state_dict(self) -> State:
        """In a few long arrays, which save far faster than many short ones."""
        cells, scores, actions, emulators = zip(*self.places.values(), strict=True)
        return {
            "cells": np.array(cells),
            "scores": np.array(scores),
            "seen": np.array([*self.seen.values()]),
            "actions": (np.concatenate(actions), np.cumsum([*map(len, actions)])),
            "emulators": (np.concatenate(emulators), np.cumsum([*map(len, emulators)])),
        }

    def load_state_dict(self, state: State) -> None:
        actions, emulators = (
            np.split(joined.copy(), ends[:-1])
            for joined, ends in (state["actions"], state["emulators"])
        )
        cells = state["cells"].tolist()
        places = map(Place, cells, state["scores"].tolist(), actions, emulators)
        self.places = dict(zip(cells, places, strict=True))
        self.seen = dict(zip(cells, state["seen"].tolist(), strict=True))
