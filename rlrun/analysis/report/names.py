"""What a figure or a paper's table calls things: plain words, or the user's own."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from rlrun.analysis.report.groups import Ranking
from rlrun.analysis.report.runs import one_line
from rlrun.analysis.report.tables import label, shortened, title
from rlrun.config.keys import Config
from rlrun.errors import InputError, suggest

_METRICS = {
    "return_recent": "Return (last 100 episodes)",
    "return_mean": "Return",
    "length_mean": "Episode length",
    "success_rate": "Success rate",
    "eval/return_mean": "Evaluation return",
    "eval/success_rate": "Evaluation success rate",
    "kl": "KL divergence",
    "entropy": "Entropy",
}
_ALGORITHMS = {"rainbow": "Rainbow", "crossq": "CrossQ", "go_explore": "Go-Explore"}


@dataclass
class Names:
    """`own` has the user's word for a setting such as `algo=ppo`, a label, an id or a metric."""

    own: dict[str, str] = field(default_factory=dict)
    _ids: set[str] = field(default_factory=set)
    _met: set[str] = field(default_factory=set)

    @staticmethod
    def given(pairs: Sequence[Sequence[str]]) -> "Names":
        return Names({old: one_line(new) for old, new in pairs})

    def _or(self, name: str, plain: str) -> str:
        self._met.add(name)
        return self.own.get(name, plain)

    def metric(self, name: str) -> str:
        return self._or(name, _METRICS.get(name, one_line(name)))

    def environment(self, ranking: Ranking) -> str:
        rest = dict(ranking.environment)
        name = one_line(rest.pop("env.id"))
        short = name.rpartition(":")[2]
        unique = sum(other.rpartition(":")[2] == short for other in self._ids) < 2
        name = self._or(name, short if unique else name)
        return self._or(title(ranking), ", ".join(filter(None, [name, self.settings(rest)])))

    def settings(self, settings: Config) -> str:
        """A key loses its section, unless another has the same name."""
        short = [key.rpartition(".")[2] for key in settings]
        parts = []
        for (key, value), name in zip(settings.items(), short, strict=True):
            whole = label({key: value})
            text = whole.removeprefix(f"{one_line(key)}=")
            if key == "algo":
                text = _ALGORITHMS.get(text, text.upper().replace("_", "-"))
            elif text != whole:
                text = f"{one_line(name if short.count(name) == 1 else key)} = {text}"
            parts.append(self._or(whole, text))
        return self._or(label(settings), ", ".join(filter(None, parts)))

    def check(self, rankings: list[Ranking]) -> None:
        """That each of the user's words is for something. Call it before the others."""
        self._ids = {ranking.environment["env.id"] for ranking in rankings}
        for ranking in rankings:
            self.metric(ranking.metric)
            self.environment(ranking)
            for settings in shortened(ranking.groups):
                self.settings(settings)
        for name in self.own.keys() - self._met:
            hint = suggest(name, filter(None, self._met))
            raise InputError(f"--label: nothing in the report is called {name}. {hint}")
