"""A run's checkpoints: folders of tensors and plain data, each file with a checksum."""

import json
import logging
import shutil
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from rlrun.errors import InputError
from rlrun.files import TEMPORARY, sync
from rlrun.run import serialization
from rlrun.run.chunks import ChunkFiles, with_chunks
from rlrun.run.directory import CHECKPOINTS, FORMAT_VERSION, MANIFEST, RunDirectory, check_format
from rlrun.run.history import Origin
from rlrun.run.serialization import checksum
from rlrun.run.upgrade import upgrade_state
from rlrun.types import State, Stateful

log = logging.getLogger(__name__)

Which = int | Literal["last", "best"]


class Damaged(Exception):
    pass


@dataclass(frozen=True)
class Checkpoint:
    path: Path
    epoch: int
    steps: int
    best_epoch: int | None  # the best evaluation up to this checkpoint
    checksums: dict[str, str]  # of each part

    @staticmethod
    def at(path: Path) -> "Checkpoint":
        try:
            manifest = json.loads((path / MANIFEST).read_bytes())
            check_format(manifest.pop("format_version"), path)
            manifest.pop("origin", None)  # which `origin_of` reads
            return Checkpoint(path, **manifest)
        except InputError:
            raise
        except (OSError, ValueError, LookupError, TypeError, AttributeError):
            raise Damaged(f"its {MANIFEST} cannot be read") from None

    def damage(self, names: Iterable[str]) -> str | None:
        """What is wrong with the first of these parts that is not whole."""
        for name in names:
            file = self.path / f"{name}.pt"
            if not file.is_file() or checksum(file) != self.checksums.get(name):
                return f"{file.name} is missing or fails its checksum"
        return None

    def read(self, name: str) -> State:
        upgrade_state(name, state := serialization.load(self.path / f"{name}.pt"))
        return with_chunks(state, self.path) if self.has_chunks(name) else state

    def has_chunks(self, name: str) -> bool:
        return any(other.startswith(f"{name}.") for other in self.checksums)

    def network_files(self) -> list[Path]:
        """All that a copy needs, if it is never to be resumed."""
        return [self.path / MANIFEST, self.path / "networks.pt"]

    def load_networks(self, networks: Mapping[str, Stateful]) -> None:
        saved = self.read("networks")
        for name, network in networks.items():
            try:
                network.load_state_dict(saved[name])
            except (KeyError, RuntimeError):
                raise InputError(
                    f"The {name} network in {self.path} does not fit the run's config and its "
                    "environment. One of those has changed since; change it back."
                ) from None


class Checkpoints:
    def __init__(self, run: RunDirectory, *, networks_only: bool = False) -> None:
        """With `networks_only`, the other parts, which may be gigabytes, need not be there."""
        self._run, self._folder = run, run.path / CHECKPOINTS
        self._networks_only = networks_only

    def epochs(self) -> list[int]:
        return self._run.epochs()

    def path(self, epoch: int) -> Path:
        return self._run.checkpoint(epoch)

    def find(self, which: Which) -> Checkpoint:
        """A whole checkpoint, or else an `InputError` that says what there is."""
        if which in ("last", "best"):
            if (last := self.last()) is None:
                raise InputError(
                    f"{self._run.path} has no checkpoint yet. Let it train for longer."
                )
            if which == "last":
                return last
            if last.best_epoch is None:
                raise InputError(
                    f"{self._run.path} has no best checkpoint, because it was never evaluated "
                    "while training (eval.every), or not since its code or eval settings changed. "
                    "Use the last one."
                )
            which = last.best_epoch
        assert isinstance(which, int)
        others = ", ".join(str(epoch) for epoch in self.epochs()[-20:] if epoch != which) or "none"
        try:
            return self._whole(which)
        except Damaged as cause:
            fault = f"is damaged: {cause}" if self.path(which).exists() else "does not exist"
            raise InputError(f"{self.path(which)} {fault}. Other saved epochs: {others}.") from None

    def last(self) -> Checkpoint | None:
        """The newest whole checkpoint, or None if the run has never saved one."""
        faults = []
        for epoch in reversed(self.epochs()):
            try:
                checkpoint = self._whole(epoch)
            except Damaged as cause:
                faults.append(f"{self.path(epoch)} is damaged: {cause}.")
                continue
            for fault in faults:
                log.warning("%s Falling back to epoch %d.", fault, epoch)
            return checkpoint
        if faults or self._run.record().get("has_saved"):
            raise InputError(
                f"{self._run.path} has no usable checkpoint. "
                f"{faults[0] if faults else 'They have been removed.'} "
                "Restore one from a copy, or start a new run."
            )
        return None

    def _whole(self, epoch: int) -> Checkpoint:
        checkpoint = Checkpoint.at(self.path(epoch))
        if checkpoint.epoch != epoch:
            raise Damaged(f"it holds epoch {checkpoint.epoch}")
        needed = ["networks"] if self._networks_only else checkpoint.checksums
        if cause := checkpoint.damage(needed):
            raise Damaged(cause)
        return checkpoint

    def save(
        self,
        parts: Mapping[str, State],
        epoch: int,
        steps: int,
        best: int | None,
        origin: Origin | None = None,
        chunks: ChunkFiles | None = None,
    ) -> None:
        """`chunks` knows the files of the last checkpoint that this one may share."""
        chunks = chunks or ChunkFiles()
        temporary = self._folder / f"saving{TEMPORARY}"
        shutil.rmtree(temporary, ignore_errors=True)
        temporary.mkdir(parents=True)
        try:
            checksums: dict[str, str] = {}
            for name, state in parts.items():
                own = chunks.save_those_in(state, temporary, name, checksums)
                serialization.save(own, file := temporary / f"{name}.pt")
                checksums[name] = checksum(file)
            manifest: dict[str, Any] = {
                "format_version": FORMAT_VERSION,
                "epoch": epoch,
                "steps": steps,
                "best_epoch": best,
                "checksums": checksums,
                "origin": origin and origin.as_json(),
            }
            (temporary / MANIFEST).write_text(json.dumps(manifest, indent=2) + "\n")
            for path in (*temporary.iterdir(), temporary):
                sync(path)
            chunks.folder = temporary.rename(self.path(epoch))
        finally:
            shutil.rmtree(temporary, ignore_errors=True)
        sync(self._folder)
        if not self._run.record().get("has_saved"):
            self._run.note(has_saved=True)

    def prune(self, keep: int | Literal["all"]) -> None:
        """Keep the newest `keep`, the best as each of those knew it, and the record's `kept`."""
        if keep == "all":
            return
        kept: set[int | None] = set(self._run.record().get("kept", ()))
        for epoch in self.epochs()[-keep:]:
            try:
                kept |= {epoch, Checkpoint.at(self.path(epoch)).best_epoch}
            except Damaged:
                kept.add(epoch)
        doomed = self._folder / f"removing{TEMPORARY}"
        for epoch in set(self.epochs()) - kept:
            shutil.rmtree(doomed, ignore_errors=True)
            shutil.rmtree(self.path(epoch).rename(doomed))

    def set_aside_after(self, epoch: int) -> None:
        """Move damaged checkpoints out of the way of a run that goes on from `epoch`."""
        for later in self.epochs():
            if later > epoch:
                aside = self._folder / f"damaged_{self.path(later).name}"
                shutil.rmtree(aside, ignore_errors=True)
                self.path(later).rename(aside)

    def adopt(self, checkpoint: Checkpoint) -> None:
        """Copy in another run's checkpoint, with the best one before it."""
        temporary = self._folder / f"saving{TEMPORARY}"
        for epoch in {checkpoint.epoch, checkpoint.best_epoch or checkpoint.epoch}:
            if (source := checkpoint.path.with_name(self.path(epoch).name)).exists():
                shutil.copytree(source, temporary, copy_function=shutil.copyfile)
                temporary.chmod(self._folder.stat().st_mode)  # the source may be read-only
                temporary.rename(self.path(epoch))
