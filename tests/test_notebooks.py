"""The example notebook in a real kernel, and the curves and videos that notebooks show."""

import base64
import io
import sys

import nbformat
import pytest
from helpers import fit, small
from nbclient import NotebookClient
from PIL import Image
from probes import ROOT, Aim

import tfrl
from tfrl.agents import A2C
from tfrl.runs import inline

# The stop button sends the kernel SIGINT. Here the environment does, in the second epoch.
INTERRUPT = """
import os, signal

def step_and_press_stop(self, action):
    if agent.env_steps >= 300:
        Tilted.step = step
        os.kill(os.getpid(), signal.SIGINT)
    return step(self, action)

step, Tilted.step = Tilted.step, step_and_press_stop
agent.compile(jit_compile=False)
"""


def test_the_example_runs_after_an_interrupt(tmp_path, monkeypatch):
    """As written, except that its training cell is interrupted once, and is shorter."""
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    monkeypatch.setenv("JUPYTER_RUNTIME_DIR", str(tmp_path))
    book = nbformat.read(ROOT / "examples" / "curriculum.ipynb", 4)
    setup, training, *rest = (cell for cell in book.cells if cell.cell_type == "code")
    training.source = training.source.replace("30_000", "512").replace("5_000", "256")
    cut = nbformat.v4.new_code_cell(INTERRUPT + training.source)
    cut.metadata.tags = ["raises-exception"]
    steps = nbformat.v4.new_code_cell("agent.env_steps")
    book.cells = [setup, cut, training, *rest, steps]
    client = NotebookClient(book, timeout=600, resources={"metadata": {"path": str(tmp_path)}})
    client.create_kernel_manager().kernel_spec.argv[0] = sys.executable
    client.execute()

    assert cut.outputs[-1].ename == "KeyboardInterrupt"
    assert 812 <= int(steps.outputs[0].data["text/plain"]) < 850
    bar, *lines = training.outputs
    assert "application/vnd.jupyter.widget-view+json" in bar.data
    text = "".join(line.text for line in lines)
    assert [line[:9] for line in text.split("\n")] == ["Epoch 1/2", "Epoch 2/2", ""]
    assert "\r" not in text
    curve, _, film, _ = (cell.outputs[-1].data for cell in rest)
    assert Image.open(io.BytesIO(base64.b64decode(curve["image/png"]))).format == "PNG"
    assert film["text/html"].startswith("<video")


@pytest.fixture(scope="module")
def twice_fitted():
    agent = small(Aim, A2C, collect_steps=4)
    fit(agent, epochs=2, steps_per_epoch=8)
    fit(agent, steps_per_epoch=8)
    return agent


def test_an_agents_curve_covers_all_its_fits(twice_fitted, tmp_path, monkeypatch):
    draw, drawn = inline.plots.draw, []
    monkeypatch.setattr(inline.plots, "draw", lambda *x: (drawn.extend(x[0]), draw(*x)))
    (tmp_path / "progress.csv").write_text("env_steps,val_episode_return\n5,1\n9,2\n")
    runs = {"all": twice_fitted, "last": [twice_fitted.history], "stored": tmp_path}
    picture = tfrl.plot(runs, metric="val_episode_return", filepath=tmp_path / "a.svg")
    steps = {one.agent: one.x.tolist() for one in drawn}
    assert steps == {"all": [8, 16, 24], "last": [24], "stored": [5, 9]}
    assert picture.data == (tmp_path / "a.svg").read_bytes()


def test_what_cannot_be_shown_is_refused(twice_fitted):
    with pytest.raises(tfrl.TfrlError, match="Did you mean 'val_episode_return'"):
        tfrl.plot(twice_fitted, metric="val_episode_retrun")
    with pytest.raises(tfrl.TfrlError, match="finished no epoch"):
        tfrl.plot(small())
    with pytest.raises(tfrl.TfrlError, match="takes agents"):
        tfrl.plot([3])
    with pytest.raises(tfrl.TfrlError, match="pass `env`"):
        tfrl.play(twice_fitted)


def test_play_films_the_environment_of_training(tmp_path):
    def make():
        limit = {"gymnasium.wrappers.TimeLimit": {"max_episode_steps": 4}}
        return tfrl.make_env("Pendulum-v1", wrappers=[limit])

    agent = small(make, A2C, collect_steps=4)
    fit(agent, make, steps=4)
    film = tfrl.play(agent, filepath=tmp_path / "a.gif")
    assert Image.open(io.BytesIO(film.data)).n_frames == 5
