"""What an algorithm needs besides its name, to run in any environment of one bounded action."""

import gymnasium as gym


class Tilted(gym.ActionWrapper):
    """Makes a family: a task is a factor on the actions."""

    def draw_task(self, rng, test):
        return rng.uniform(-1, 1)

    def set_task(self, task):
        self.factor = task

    def action(self, action):
        return self.factor * action


def steady(observation):
    return [0.5]


def needs(name):
    family = ["env.wrappers=[tests.algos.needs.Tilted]"]
    expert = [f"algo.expert={__file__}:steady", "algo.expert_episodes=2"]
    kinds = {"maml": family, "rl2": family, "bc": expert, "gail": expert}
    return kinds.get(name.partition("_")[0], [])
