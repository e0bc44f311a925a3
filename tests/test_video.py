import itertools
import os
import subprocess
import sys

import gymnasium as gym
import imageio_ffmpeg
import numpy as np
import pytest
from full_disk import files_limited_to
from helpers import fit, small
from PIL import Image, ImageSequence
from probes import ROOT, Counter

import tfrl
from tfrl.cli import main
from tfrl.reports import rendering, video

REACH = str(ROOT / "savedmodels" / "FetchReach-v4")


class Lamp(Counter):
    """Its picture is as bright as its state is high, and has sides of odd length."""

    render_mode = "rgb_array"

    def render(self):
        return np.full((15, 21, 3), 80 * self.state[0], np.uint8)


def frames(path):
    if path.suffix == ".gif":
        return [np.array(one.convert("RGB")) for one in ImageSequence.Iterator(Image.open(path))]
    _, *pictures = imageio_ffmpeg.read_frames(str(path))
    return [np.frombuffer(picture, np.uint8) for picture in pictures]


@pytest.fixture
def no_display(monkeypatch):
    hidden = ("DISPLAY", "WAYLAND_DISPLAY", "MUJOCO_GL", "PYOPENGL_PLATFORM")
    for name in hidden:
        monkeypatch.setenv(name, "")
        monkeypatch.delenv(name)


def test_the_callback_films_each_moment_of_validation(tmp_path):
    films = [
        tfrl.callbacks.Video(tmp_path / f"-{{x}} {{epoch}}.{kind}", Lamp, episodes=2, every=2)
        for kind in ("gif", "mp4")
    ]
    agent = small(Lamp, warmup_steps=999)
    fit(agent, Lamp, epochs=3, callbacks=films)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["-{x} 2.gif", "-{x} 2.mp4"]
    for path in tmp_path.iterdir():
        assert [one.mean() for one in frames(path)] == pytest.approx([0, 80, 160, 240] * 2, abs=4)
    with pytest.raises(tfrl.TfrlError, match="Video needs `env`"):
        fit(agent, Lamp, callbacks=[tfrl.callbacks.Video(tmp_path / "a.gif")])


def test_a_robot_is_recorded_with_no_display(no_display, tmp_path):
    flags = ["--episodes=1", "--env-arg=max_episode_steps=6", "--video", tmp_path / "a.gif"]
    command = [sys.executable, "-m", "tfrl", "play", REACH, *flags]
    result = subprocess.run(command, capture_output=True, text=True)
    if not os.environ.get("CI") and "apt install libosmesa6" in result.stderr:
        assert result.returncode == 2
        pytest.skip("MuJoCo cannot render without OSMesa: apt install libosmesa6")
    assert (result.returncode, result.stderr) == (0, "")
    first, *_, last = frames(tmp_path / "a.gif")
    assert first.std() > 20
    assert 0.001 < (np.abs(first.astype(int) - last) > 30).mean() < 0.3  # The arm has moved.


def test_what_cannot_be_shown_says_what_to_do(no_display, monkeypatch, tmp_path, capsys):
    monkeypatch.setattr(rendering, "_works", lambda backend: False)
    monkeypatch.setitem(
        gym.registry, "Lamp-v0", gym.envs.registration.EnvSpec("Lamp-v0", lambda **_: Lamp())
    )
    gif = f"--video={tmp_path / 'a.gif'}"
    for flags, message in [
        ([], "no display to open a window on. Pass --video"),
        ([gif], "apt install libosmesa6"),
        ([gif, "--env=Lamp-v0"], "not in its render_modes"),
        ([gif, "--env=CartPole-v1"], "was built for the observation space"),
        (["--video=a.avi"], "must end in .mp4 or .gif"),
    ]:
        assert main(["play", REACH, *flags]) == 2
        assert message in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


class Snow(Counter):
    """Its pictures are noise, which cannot be packed small."""

    def __init__(self, sides=None):
        super().__init__()
        self.sides, self.rng = sides or itertools.repeat(64), np.random.default_rng(0)

    def render(self):
        return self.rng.integers(0, 256, (next(self.sides), 64, 3), np.uint8)


@pytest.mark.parametrize("kind", ["gif", "mp4"])
@pytest.mark.parametrize("count", [5, 400])  # ffmpeg fails after the last frame, or before it.
def test_a_full_disk_keeps_the_earlier_film(kind, count, tmp_path):
    path = tmp_path / f"snow.{kind}"
    video.record(Snow(), range(2), path)
    earlier = path.read_bytes()
    message = f"Cannot write to .*snow.{kind}: File too large. The earlier file is kept"
    with pytest.raises(tfrl.TfrlError, match=message), files_limited_to(4000):
        video.record(Snow(), range(count), path)
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], earlier)


def test_frames_of_two_sizes_make_no_garbled_film(tmp_path):
    with pytest.raises(tfrl.TfrlError, match=r"a frame of \(32, 64, 3\) after \(64, 64, 3\)"):
        video.record(Snow(iter([64, 32])), range(2), tmp_path / "snow.mp4")
    assert not list(tmp_path.iterdir())
