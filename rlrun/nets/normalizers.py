"""Running statistics, and the normalisation of observations and rewards by them."""

import logging
import math
from typing import Annotated, Any, NamedTuple

import numpy as np
import torch
from pydantic import PositiveFloat
from torch import Tensor, nn

from rlrun.envs.spaces.observations import Image, ObservationCodec
from rlrun.marks import Key
from rlrun.maths.outliers import FEW, OutlierDetector
from rlrun.maths.returns import running_returns
from rlrun.types import Array, Batch, State

log = logging.getLogger(__name__)

EPSILON = 1e-8
CLIP = 10.0  # standard deviations
CHUNK = 2**21  # values of observation that go through a network at once, where it can be split
_ROUNDING = 1e-13  # of the squared mean: the variance of a constant that wobbles in float32
_NEGLIGIBLE = 1e-26

_OBSERVATION_LIMIT = 100.0  # times a value's scale, beyond which it is an outlier
_FORGET_AFTER = 10_000  # rows, so that faults which keep coming, but rarely, never pass for real

# The next four are in units of the rewards' scale.
_REWARD_LIMIT = 1000.0  # a goal or a crash often pays hundreds of times what a step does
_PLAUSIBLE = 1e6  # an outlier below this is real once it has come in `_OCCASIONS` batches
_HELD = 100.0  # what an outlier is cut to: it may be real, so it still outweighs the usual rewards
_HELD_IN_REPLAY = 10.0  # where it is met again and again, and regains its size if it proves real
_OCCASIONS = 3
_LEAST_REWARD_SCALE = 0.1

_MOST_NAMED = 3  # outliers that the log warns of


class Moments(nn.Module):
    """The mean and variance of all the values seen so far. Until then, 0 and 1."""

    count: Tensor
    mean: Tensor
    variance: Tensor
    epsilon: Tensor | None  # in place of EPSILON, if some values come in tiny units

    def __init__(self, size: int) -> None:
        super().__init__()
        self.register_buffer("count", torch.zeros((), dtype=torch.float64))
        self.register_buffer("mean", torch.zeros(size, dtype=torch.float64))
        self.register_buffer("variance", torch.ones(size, dtype=torch.float64))
        self.register_buffer("epsilon", None)
        self.register_load_state_dict_pre_hook(_expect_epsilon)

    def update(self, values: Tensor) -> None:
        """Take in values [N, size], by the pairwise formula of Chan, Golub and LeVeque."""
        size, values = len(values), values.double()
        new_mean = values.mean(0) if size > 1 else values[0]
        new_variance = (values - new_mean).square().mean(0) if size > 1 else 0.0
        count, mean, variance, new_mean, new_variance = map(
            _numpy_view, (self.count, self.mean, self.variance, new_mean, new_variance)
        )
        count += size
        share, shift = 1 / count * size, new_mean - mean
        mean += share * shift
        variance += share * (new_variance - variance + (1 - share) * shift**2)

    def fit_epsilon(self) -> None:
        """Lower it for values that vary so little that EPSILON would flatten them."""
        varies = self.variance > _ROUNDING * self.mean**2 + _NEGLIGIBLE
        tiny = varies & (self.variance < EPSILON)
        self.epsilon = self.variance.where(tiny, EPSILON) if tiny.any() else None

    def standardiser(self) -> tuple[Tensor, Tensor]:
        """The float32 (shift, scale) that take values to mean 0 and variance 1."""
        epsilon = EPSILON if self.epsilon is None else self.epsilon
        return self.mean.float(), (self.variance + epsilon).rsqrt().float()


def _numpy_view(value: Tensor | float) -> Any:
    """A NumPy view, where there is one: SAC and TD3 update the moments at every step."""
    return value.numpy() if isinstance(value, Tensor) and value.device.type == "cpu" else value


def _expect_epsilon(moments: Moments, state: dict[str, Any], prefix: str, *_: Any) -> None:
    """torch neither saves nor loads a buffer that is None."""
    moments.epsilon = torch.empty_like(moments.variance) if f"{prefix}epsilon" in state else None


def per_chunk(size: int) -> int:
    """How many rows or sequences, of `size` values each, to take at once."""
    return max(1, CHUNK // size)


class Inputs(NamedTuple):
    vector: Tensor  # [..., V]
    images: list[Tensor]  # each [..., C, H, W]

    def flat(self) -> Tensor:
        """Everything as one vector."""
        if not self.images:
            return self.vector
        return torch.cat([*(image.flatten(-3) for image in self.images), self.vector], -1)


class Preprocessor(nn.Module):
    """Unpacks rows and normalises them. A policy and its critics share one, if they see the same.

    Each value of the vector has statistics of its own, and so has each channel of an image.
    Rows that hold an outlier are left out of those.
    """

    def __init__(self, codec: ObservationCodec, normalize: bool) -> None:
        super().__init__()
        self.codec, self.normalize = codec, normalize
        self.vector_size = codec.vector_size
        self.image_shapes = [image.shape for image in codec.images]
        self.flat_size = self.vector_size + sum(map(math.prod, self.image_shapes))
        self.vector_moments = Moments(self.vector_size)
        self._per_image = [Moments(shape[0]) for shape in self.image_shapes]
        self.image_moments = nn.ModuleList(self._per_image)
        self.outliers = [OutlierDetector(self.vector_size, factor=_OBSERVATION_LIMIT)] + [
            OutlierDetector(image.shape[0], factor=_OBSERVATION_LIMIT, about_zero=True)
            for image in codec.images
            if not image.in_bytes
        ]
        # In a list, so that it is no part of the policy's weights.
        self.privileged = [Preprocessor(codec.critic, normalize)] if codec.critic else []

    @property
    def critic(self) -> "Preprocessor":
        """The one that critics and baselines read."""
        return self.privileged[0] if self.privileged else self

    @property
    def device(self) -> torch.device:
        """Where the networks are."""
        return self.vector_moments.count.device

    def tensor(self, array: Array) -> Tensor:
        """On that device."""
        return torch.from_numpy(array).to(self.device)

    def forward(self, rows: Tensor, *, channels_last: bool = False) -> Inputs:
        """`channels_last` lays images out in memory as convolutions read them fastest."""
        vector, images = self._unpack(rows, channels_last)
        if self.normalize:
            vector = _standardise(vector, self.vector_moments)
            images = [
                _standardise(image.movedim(-3, -1), moments).movedim(-1, -3)
                for image, moments in zip(images, self._per_image, strict=True)
            ]
        return Inputs(vector, images)

    def mask(self, rows: Tensor) -> Tensor | None:
        """[..., options]: which discrete actions are allowed, if the environment says."""
        return self.floats(rows)[..., self.codec.mask] != 0 if self.codec.masked else None

    def update(self, rows: Tensor) -> None:
        """Add rows [N, D] to the statistics, and to those of the critics."""
        if not self.normalize:
            return
        for other in self.privileged:
            other.update(rows)
        count, size = int(self.vector_moments.count), per_chunk(self.flat_size)
        rows = self._screen(rows)
        for start in range(0, len(rows), size):
            vector, images = self._unpack(rows[start : start + size].to(self.device))
            self.vector_moments.update(vector)
            for image, moments in zip(images, self._per_image, strict=True):
                moments.update(image.movedim(-3, -1).flatten(0, -2))
        if not count:  # and never again, which would change what the weights mean
            for moments in self.vector_moments, *self._per_image:
                moments.fit_epsilon()
        if count % _FORGET_AFTER + len(rows) >= _FORGET_AFTER:
            for outliers in self.outliers:
                outliers.forget_outliers()

    def readings(self, rows: Tensor) -> list[Array]:
        """What each of `outliers` judges in rows [N, D]: the vector, and then the root mean square
        of each channel of an image of floats."""
        floats = self.codec.floats(rows.numpy(force=True))
        channels = [
            floats[:, image.columns].reshape(len(rows), image.shape[0], -1)
            for image in self.codec.images
            if not image.in_bytes
        ]
        squares = (np.einsum("ncp,ncp->nc", x, x, dtype=float) / x.shape[2] for x in channels)
        return [floats[:, self.codec.vector], *map(np.sqrt, squares)]

    def _screen(self, rows: Tensor) -> Tensor:
        """The rows without an outlier."""
        flagged = np.zeros(len(rows), bool)
        for part, readings in enumerate(self.readings(rows)):
            found, spoiled = self.outliers[part].screen(readings)
            flagged |= found
            if spoiled.any():
                self._repair(part, spoiled)
        return rows[torch.from_numpy(~flagged)] if flagged.any() else rows

    def _repair(self, part: int, spoiled: Array) -> None:
        """A huge term cannot be taken out of a sum again, so these get a rough estimate."""
        log.warning(
            "An earlier observation has turned out to be an outlier, at index %d. The running "
            "statistics of that value are estimated anew.",
            spoiled.argmax(),
        )
        images = zip(self._per_image, self.codec.images, strict=True)
        moments = [self.vector_moments, *(own for own, image in images if not image.in_bytes)][part]
        outliers, columns = self.outliers[part], self.tensor(spoiled)
        moments.mean[columns] = self.tensor(outliers.centre[spoiled])
        moments.variance[columns] = self.tensor(outliers.scale[spoiled] / 2) ** 2

    def _unpack(self, rows: Tensor, channels_last: bool = False) -> Inputs:
        floats = self.floats(rows)

        def pixels(image: Image) -> Tensor:
            values = (rows if image.in_bytes else floats)[..., image.columns]
            values = values.unflatten(-1, image.shape)
            if channels_last:
                values = torch.stack(values.unbind(-3), -1).movedim(-1, -3)
            return values.float().div_(255) if image.in_bytes else values

        return Inputs(floats[..., self.codec.vector], list(map(pixels, self.codec.images)))

    def floats(self, rows: Tensor) -> Tensor:
        return rows[..., self.codec.n_bytes :].view(torch.float32) if self.codec.n_bytes else rows


def _standardise(values: Tensor, moments: Moments) -> Tensor:
    shift, scale = moments.standardiser()
    return ((values - shift) * scale).clamp(-CLIP, CLIP)


class RewardScaler:
    """Clips, then normalises, then scales.

    Normalising divides by the standard deviation of the discounted return. It never divides by less
    than the typical reward, or by so little that the largest would exceed `CLIP`. Clipping that one
    would make a rare prize of 2 equal to one of 1.

    An outlier is cut down to size, until so many like it have come that it must be real.
    """

    def __init__(
        self,
        *,
        normalize_reward: Annotated[bool, Key.LEARNER_SIDE],
        reward_scale: Annotated[PositiveFloat, Key.LEARNER_SIDE],
        reward_clip: Annotated[PositiveFloat | None, Key.LEARNER_SIDE],
    ) -> None:
        self._normalize, self._scale = normalize_reward, reward_scale
        self._clip = reward_clip
        self.network = Moments(2)  # of the return, and of the squared reward
        self._largest = 0.0  # of the rewards that it has scaled, apart from outliers
        self._returns = np.zeros(1)  # of each environment's present episode
        self._recurring: list[float] = []  # a plausible outlier from each collection with one
        self.outliers = OutlierDetector(
            1, factor=_REWARD_LIMIT, least_scale=_LEAST_REWARD_SCALE, about_zero=True
        )

    def replayed(self, reward: Array) -> Array:
        return self(reward, _HELD_IN_REPLAY)

    def __call__(self, reward: Array, held: float = _HELD) -> Array:
        reward = self.clipped(reward)
        if np.count_nonzero(flagged := self._is_outlier(reward)):
            reward = np.where(flagged, np.sign(reward) * held * self.outliers.scale, reward)
        if self._normalize:
            variance = max(float(self.network.variance[0]), float(self.network.mean[1]))
            self._largest = float(np.abs(reward).max(initial=self._largest, where=~flagged))
            reward = reward / max((variance + EPSILON) ** 0.5, self._largest / CLIP)
            reward = reward.clip(-CLIP, CLIP)  # an outlier
        return reward * self._scale

    def clipped(self, reward: Array) -> Array:
        return reward.clip(-self._clip, self._clip) if self._clip else reward.copy()

    def _is_outlier(self, reward: Array) -> Array:
        return np.abs(reward) > float(self.outliers.limit[0])

    def screen(self, reward: Array) -> None:
        """Look for outliers among new rewards [N], before anything learns from them."""
        reward = self.clipped(reward)
        flagged, spoiled = self.outliers.screen(reward[:, None])
        if np.count_nonzero(flagged):
            size = np.abs(reward[flagged]).min()
            if size < _PLAUSIBLE * self.outliers.scale:
                self._recurring.append(float(size))
                self._accept_recurring()
        if np.count_nonzero(spoiled):
            log.warning(
                "An earlier reward has turned out to be an outlier, and is clipped from now on."
            )
            self.network.load_state_dict(Moments(2).state_dict())
            self._returns, self._largest = np.zeros(1), 0.0

    def _accept_recurring(self) -> None:
        """Soon, or the policy would learn to avoid a prize that it had seen cut down."""
        if len(self._recurring) >= _OCCASIONS:
            self.outliers.expect(10 * sorted(self._recurring)[-_OCCASIONS])

    def update(self, batch: Batch, discount: float) -> None:
        if not self._normalize:
            return
        reward = self.clipped(batch.reward)
        reward[self._is_outlier(reward)] = 0
        returns = running_returns(
            reward=reward, first=batch.step == 0, previous=self._returns, discount=discount
        )
        self._returns = returns[-1]
        self.network.update(torch.from_numpy(np.stack([returns, reward**2], -1)[batch.valid]))

    def state_dict(self) -> State:
        return {
            "returns": self._returns,
            "largest": self._largest,
            "outliers": self.outliers.state_dict(),
            "recurring": [*self._recurring],
        }

    def load_state_dict(self, state: State) -> None:
        self._returns, self._largest = state["returns"], state.get("largest", 0.0)
        if "outliers" in state:  # since 0.3.0
            self.outliers.load_state_dict(state["outliers"])
            self._recurring = list(state["recurring"])
            self._accept_recurring()


class _Suspect(NamedTuple):
    outliers: OutlierDetector
    reading: Array
    what: str
    due: int  # the time by which a range that has truly grown would have shown itself


class OutlierLog:
    """Warns of the steps whose outliers were kept out of the running statistics."""

    def __init__(self, inputs: Preprocessor, rewards: RewardScaler) -> None:
        self._inputs, self._rewards = inputs, rewards
        self.steps: Array | None = np.zeros(1, np.int64)  # of each environment, if that is known
        self._suspects: list[_Suspect] = []
        self._time = self._named = 0

    def add(self, batch: Batch) -> None:
        """For a batch that the statistics have taken in."""
        if self._named < _MOST_NAMED:
            if self._rewards.outliers.any_outlier:
                reward = self._rewards.clipped(batch.reward)[batch.valid, None]
                self._suspect(batch, "reward", self._rewards.outliers, reward)
            if any(outliers.any_outlier for outliers in self._inputs.outliers):
                rows = torch.from_numpy(batch.observation[batch.valid])
                for pair in zip(self._inputs.outliers, self._inputs.readings(rows), strict=True):
                    self._suspect(batch, "observation", *pair)
        self._time += len(batch.valid)
        if self.steps is not None:
            self.steps = self.steps + batch.valid.sum(axis=0)
        for suspect in self._suspects:
            if suspect.due <= self._time:
                self._name(suspect)
        self._suspects = [suspect for suspect in self._suspects if suspect.due > self._time]

    def _suspect(self, batch: Batch, kind: str, outliers: OutlierDetector, readings: Array) -> None:
        flagged = outliers.is_outlier(readings)
        for row in np.flatnonzero(flagged.any(axis=1))[:_MOST_NAMED]:
            t, env = np.argwhere(batch.valid)[row]
            column, own = (
                flagged[row].argmax(),
                kind == "reward",
            )  # an observation is the last step's
            step = batch.step[t, env] + own
            place = f"at step {step} of an episode of environment {env}"
            if self.steps is not None:
                count = (self.steps + batch.valid[:t].sum(axis=0))[env] + own
                within = f"step {step} of its episode" if step else "a reset"
                place = f"at step {count} of environment {env} ({within})"
            what = f"The {kind} {place} is an outlier: {readings[row, column]:.3g}"
            what += "" if own else f" at index {column}"
            self._suspects.append(_Suspect(outliers, readings[row], what, self._time + t + FEW))

    def _name(self, suspect: _Suspect) -> None:
        if self._named < _MOST_NAMED and suspect.outliers.is_outlier(suspect.reading).any():
            self._named += 1
            log.warning(
                "%s. It is clipped for learning, and left out of the running statistics.%s",
                suspect.what,
                " No more are named." * (self._named == _MOST_NAMED),
            )
