import io
import os
import struct
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from rlrun.run.video import Video
from tests.run.helpers import small
from tests.support import assert_same_run, checkpoints, cli, evaluate, refused, start, train
from tests.toys import file_of

GREEN_AND_BLUE = (200, 40)


@pytest.fixture(autouse=True)
def no_display(monkeypatch):
    """And no variable that a test sets outlasts it."""
    names = ("DISPLAY", "WAYLAND_DISPLAY", "MUJOCO_GL", "PYOPENGL_PLATFORM", "SDL_VIDEODRIVER")
    for name in (*names, "SDL_AUDIODRIVER"):
        monkeypatch.setenv(name, "")
        monkeypatch.delenv(name)


@pytest.fixture
def screen(no_display, tmp_path, monkeypatch):
    """Starts a virtual display, and gives a function that reads its pixels."""
    command = f"Xvfb -displayfd 1 -nolisten tcp -screen 0 640x480x24 -fbdir {tmp_path}"
    with subprocess.Popen(command.split(), stdout=subprocess.PIPE, text=True) as server:
        monkeypatch.setenv("DISPLAY", f":{server.stdout.readline().strip()}")

        def pixels():
            data = (tmp_path / "Xvfb_screen0").read_bytes()
            header = struct.unpack(">20I", data[:80])
            start = header[0] + 12 * header[19]  # after the colour map
            return np.frombuffer(data, np.uint8, 640 * 480 * 4, start).reshape(-1, 4)[:, 2::-1]

        yield pixels
        server.terminate()


def reds_shown(screen, process, wanted):
    """Wait until that many different frames of `Fade` have been on the screen."""
    reds = set()
    while len(reds) < wanted:
        assert process.poll() is None, process.communicate()
        pixels = screen()
        reds.update(pixels[(pixels[:, 1:] == GREEN_AND_BLUE).all(axis=1)][:1, 0].tolist())
        time.sleep(0.05)


def frames(path):
    import imageio_ffmpeg

    reader = imageio_ffmpeg.read_frames(str(path))
    about = next(reader)
    shape = (*about["size"][::-1], 3)
    return about["fps"], np.array([np.frombuffer(f, np.uint8).reshape(shape) for f in reader])


def test_what_cannot_be_shown_is_refused(monkeypatch):
    run = train(*small(env="cartpole"))
    assert ".mp4 or .gif" in refused("eval", run, "--video", "out.avi")
    assert "Use --video" in refused("eval", run, "--render")
    assert "needs a display" in refused(*small("plot=true", env="Fade"))
    monkeypatch.setitem(sys.modules, "imageio_ffmpeg", None)
    assert "pip install 'imageio-ffmpeg" in refused("eval", run, "--video", "out.mp4")
    assert "pip install 'imageio-ffmpeg" in refused(*small("log.video_every=1", env="Fade"))


@pytest.mark.long
def test_an_environment_that_cannot_draw_is_refused():
    assert "rgb_array" in refused(*small("log.video_every=1"))
    assert "uint8 array" in refused(
        *small("env.kwargs.frame=none", "log.video_every=1", env="Fade")
    )


@pytest.mark.long
def test_a_video_holds_the_episodes_that_are_evaluated():
    run = train(*small(env="Fade"))
    assert evaluate(run, "--video", "é, a=b/-1.mp4") == evaluate(run, "--episodes=1")
    fps, film = frames("é, a=b/-1.mp4")
    assert fps == 10
    assert film[:, 20, 30, 0] == pytest.approx(np.arange(21) * 10, abs=6)
    for flags in (["--episodes=5"], ["--episodes=5", "--stochastic"]):
        assert evaluate(run, "--video", "five.mp4", *flags) == pytest.approx(evaluate(run, *flags))
    assert len(frames("five.mp4")[1]) == 5 * 21
    evaluate(run, "--video", "clip.gif", "--episodes=5")
    assert Image.open("clip.gif").n_frames == 60
    assert "Cannot write" in refused("eval", run, "--trust", "--video", "five.mp4/out.mp4")


@pytest.mark.long
@pytest.mark.parametrize("env", ["swimmer", "cartpole"])
def test_a_video_needs_no_display_and_no_variable(env):
    run = train(*small("env.max_episode_length=8", "n_epochs=1", env=env))
    process = start("eval", run, "--video", "out.mp4")
    _, err = process.communicate()
    assert process.returncode == 0, err
    assert all(line.startswith(("Recording", "Wrote")) for line in err.splitlines())
    film = frames("out.mp4")[1]
    assert film[0].std() > 10
    assert (film[0] != film[-1]).any()


def clips(run):
    events = EventAccumulator(str(run), size_guidance={"images": 0}).Reload().Images("video")
    return [(e.step, Image.open(io.BytesIO(e.encoded_image_string)).n_frames) for e in events]


@pytest.mark.long
def test_videos_reach_tensorboard_roll_back_and_change_nothing():
    words = small("n_epochs=4", "checkpoint.every=1", "checkpoint.keep=all", env="Fade")
    run = train(*words, "log.video_every=2")
    assert_same_run(run, train(*words))
    assert clips(run) == [(192, 21), (384, 21)]
    result = cli(f"resume={checkpoints(run)[1]}", "run_dir=fork", "n_epochs=3", "trust=true")
    assert result.status == 0, result.err
    assert clips("fork") == [(192, 21)]


@pytest.mark.long
def test_render_shows_a_moving_picture(screen):
    run = train(*small(env="Fade"))
    with start("eval", run, "--trust", "--render", "--episodes=1000") as process:
        try:
            reds_shown(screen, process, 3)
        finally:
            process.terminate()
    assert process.returncode == 143


@pytest.mark.long
def test_plot_shows_the_policy_changes_nothing_and_leaves_no_process(screen):
    import psutil

    gate = "env.wrappers=[counters.Dawdle]"
    steady = "algo.max_kl_step_schedule=constant"  # since the two budgets differ
    words = small(gate, steady, "n_epochs=100000", "fused=false", "run_dir=run", env="Fade")
    here = {"PYTHONPATH": str(file_of("Dawdle").parent)}
    with start(*words, "plot=true", env=os.environ | here) as process:
        try:
            reds_shown(screen, process, 3)
            (window,) = psutil.Process(process.pid).children()
        finally:
            process.terminate()
    assert not window.is_running()
    epochs = int(checkpoints("run")[-1].name.removeprefix("epoch_"))
    assert_same_run("run", train(*small(steady, f"n_epochs={epochs}", env="Fade")))


@pytest.mark.suite
def test_dm_control_draws_with_no_display_though_it_chooses_how_as_it_loads():
    words = ["n_epochs=1", "batch_size=16", "env.max_episode_length=8", "log.video_every=1"]
    for command in (
        ["experiment=trpo_dm_control", *words, "run_dir=run"],
        ["eval", "run", "--video=a.gif"],
    ):
        process = start(*command)
        _, err = process.communicate()
        assert process.returncode == 0, err
    assert np.asarray(Image.open("a.gif").convert("RGB")).std() > 10


@pytest.mark.long
def test_frames_of_another_size_are_fitted_to_the_first():
    with Video(Path("mixed.mp4")) as video:
        for side in (32, 48, 16):
            video.show(np.full((side, side, 3), 200, np.uint8), 10)
    assert np.abs(np.array(frames("mixed.mp4")[1], float) - 200).max() < 5
