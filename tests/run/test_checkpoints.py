"""Saving, pruning, and surviving damage."""

import json
import pickle
import resource
import shutil
import tracemalloc
import zlib
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as npst

from rlrun.errors import InputError
from rlrun.run import serialization
from tests.run.helpers import before_call, small
from tests.support import assert_same_run, checkpoints, cli, evaluate, refused, train


def names(run):
    return sorted(path.name for path in Path(run, "checkpoints").iterdir())


@pytest.mark.parametrize(
    ("words", "epochs"),
    [
        ([], [5]),
        (["checkpoint.every=2"], [4, 5]),
        (["checkpoint.every=2", "checkpoint.keep=all"], [2, 4, 5]),
        (["checkpoint.every=1", "checkpoint.keep=3"], [3, 4, 5]),
    ],
)
def test_which_checkpoints_are_kept(words, epochs):
    run = train(*small("n_epochs=5", "checkpoint.every_seconds=1e6", *words))
    assert names(run) == [f"epoch_{epoch:06d}" for epoch in epochs]


def test_by_default_the_clock_says_when_to_save():
    run = train(*small("checkpoint.every_seconds=1e-9"))
    assert names(run) == ["epoch_000001", "epoch_000002"]


def cut_short(path):
    path.write_bytes(path.read_bytes()[:-20])


def flip_a_bit(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)


@pytest.mark.parametrize(
    ("damage", "name"),
    [
        (cut_short, "networks.pt"),
        (flip_a_bit, "algorithm.pt"),
        (Path.unlink, "sampler.pt"),
        (cut_short, "manifest.json"),
    ],
)
def test_a_damaged_checkpoint_is_passed_over_with_a_message_and_kept(damage, name):
    run = train(*small("n_epochs=3", "checkpoint.every=1"))
    whole = shutil.copytree(run, "whole")
    damage(checkpoints(run)[-1] / name)
    assert "Other saved epochs: 2" in refused(f"resume={checkpoints(run)[-1]}", "trust=true")
    result = cli(f"resume={run}", "trust=true")
    assert result.status == 0
    assert name in result.err
    assert "Falling back to epoch 2" in result.err
    assert_same_run(run, whole)
    assert names(run) == ["damaged_epoch_000003", "epoch_000002", "epoch_000003"]


@pytest.mark.parametrize("damage", [lambda path: cut_short(path / "networks.pt"), shutil.rmtree])
def test_a_run_with_no_usable_checkpoint_is_never_started_over(damage):
    words = small("run_dir=run")
    damage(checkpoints(train(*words))[0])
    for command in (["resume=run", "trust=true"], words, ["eval", "run", "--trust"]):
        assert "no usable checkpoint" in refused(*command)


def test_using_a_policy_needs_only_its_networks():
    run = train(*small())
    expected = evaluate(run)
    for part in set(checkpoints(run)[0].glob("*.pt")) - {checkpoints(run)[0] / "networks.pt"}:
        part.unlink()
    assert evaluate(run) == expected
    train(*small(f"init_from={run}"))


def test_a_failed_write_leaves_the_previous_checkpoint(monkeypatch):
    words = small("n_epochs=3", "checkpoint.every=1", "checkpoint.keep=1")
    whole, limits = train(*words), resource.getrlimit(resource.RLIMIT_FSIZE)

    def fill_the_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (8000, limits[1]))

    before_call("rlrun.run.checkpoints.Checkpoints.save", 2, fill_the_disk, monkeypatch.setattr)
    try:
        result = cli(*words, "run_dir=run")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert result.status == 1
    assert "Could not save epoch 2: File too large" in result.err
    assert "Traceback" not in result.err
    assert names("run") == ["epoch_000001"]
    assert_same_run(train("resume=run", "trust=true"), whole)


@pytest.mark.parametrize("name", ["run.json", "checkpoints/epoch_000002/manifest.json"])
def test_a_later_format_asks_for_a_later_rlrun(name):
    run = train(*small(env="cartpole"))
    (run / name).write_text(
        json.dumps(json.loads((run / name).read_text()) | {"format_version": 9})
    )
    for command in ([f"resume={run}"], ["eval", run]):
        assert "format version 9" in refused(*command)


def test_a_checkpoint_that_names_a_gpu_loads_on_the_cpu(monkeypatch):
    whole = train(*small("n_epochs=3"))
    with monkeypatch.context() as patch:
        patch.setattr(torch.serialization, "location_tag", lambda storage: "cuda:0")
        run = train(*small())
    assert b"cuda:0" in (checkpoints(run)[0] / "networks.pt").read_bytes()
    assert_same_run(train(f"resume={run}", "n_epochs=3", "trust=true"), whole)


class Planted:
    def __reduce__(self):
        return Path("planted").touch, ()


def test_loading_a_checkpoint_never_runs_code():
    run = train(*small(env="cartpole"))
    networks, manifest = (checkpoints(run)[0] / name for name in ("networks.pt", "manifest.json"))
    torch.save({"policy": Planted()}, networks)
    content = json.loads(manifest.read_text())
    content["checksums"]["networks"] = f"{zlib.crc32(networks.read_bytes()):08x}"
    manifest.write_text(json.dumps(content))
    assert "not tensors and plain data" in refused("eval", run, "--trust")
    networks.write_bytes(pickle.dumps(Planted(), protocol=2))
    with pytest.raises(InputError):
        serialization.load(networks)
    assert not Path("planted").exists()


def test_a_state_that_could_not_be_loaded_is_refused_when_saved():
    result = cli(*small(env="SavesAnObject"))
    assert result.status == 1
    assert "where, which is a PosixPath" in result.err


KINDS = st.sampled_from(["bool", "uint8", "int64", "uint32", "float32", "float64"])
STATES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-(2**130), 2**130)
    | st.floats()
    | st.text()
    | npst.arrays(KINDS, npst.array_shapes(min_dims=0, min_side=0)).map(np.transpose)
    | KINDS.flatmap(lambda kind: npst.from_dtype(np.dtype(kind))),
    lambda inner: (
        st.lists(inner)
        | st.tuples(inner, inner)
        | st.dictionaries(st.text() | st.integers(), inner)
    ),
    max_leaves=6,
)


@given(STATES)
def test_a_state_comes_back_as_it_was(state):
    serialization.save({"state": state}, Path("state.pt"))
    with np.printoptions(floatmode="unique"):
        assert repr(serialization.load(Path("state.pt"))["state"]) == repr(state)


def test_a_large_array_is_not_copied_and_only_its_used_part_is_saved():
    buffer = np.zeros((1000, 10_000))
    buffer[:250] = np.arange(10_000)
    tracemalloc.start()
    try:
        serialization.save({"rows": buffer[:250]}, Path("state.pt"))
        rows = serialization.load(Path("state.pt"))["rows"]
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < rows.nbytes / 4
    assert Path("state.pt").stat().st_size < 1.01 * rows.nbytes
    assert np.array_equal(rows, buffer[:250])


def test_empty_arrays_that_a_worker_sent_are_saved():
    sent = pickle.dumps({"a": np.zeros(0, np.float32), "b": np.zeros(0, np.uint8)}, protocol=5)
    serialization.save(pickle.loads(sent), Path("state.pt"))
    assert [array.dtype for array in serialization.load(Path("state.pt")).values()] == [
        "float32",
        "uint8",
    ]
