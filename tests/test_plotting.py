import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure
from PIL import Image

from tfrl import TfrlWarning
from tfrl.cli import main
from tfrl.reports.curves import find_runs
from tfrl.reports.summaries import aggregate, estimate, summarize

MONITOR = '#{"t_start": 1700000000.5, "env_id": "Pendulum-v1"}\n'
MONITOR += "r,l,t\n-1200.5,200,0.5\n-800.5,1000,1.25\n"
RESAVED = (
    '\ufeff"#{""t_start"": 1700000000.5";" ""env_id"": ""Pendulum-v1""}";\r\n'
    "r;l;t\r\n;;\r\n-1.200,5;200;0,5\r\n\r\n-800,5;1.000;1,25\r\n;;\r\n"
)


def write_run(folder, scores, agent="sac", step=100, extra=""):
    folder.mkdir(parents=True)
    (folder / "config.yaml").write_text(f"env: Pendulum-v1\nagent: {agent}\n{extra}")
    rows = [f"{step * i},{score},-1,{i / 2}\n" for i, score in enumerate(scores, 1)]
    header = "env_steps,val_episode_return,episode_return,seconds\n"
    (folder / "progress.csv").write_text(header + "".join(rows))


def test_the_statistics_by_hand():
    assert aggregate(np.array([100.0, 0, 1, 3]), "iqm") == 2
    assert aggregate(np.array([0.0, 6, 60]), "iqm") == 22  # Too few to trim, as in rliable.
    # A resample of three has the lowest as its median 7 times in 27.
    assert estimate(np.array([5.0, 1, 2]), "median") == [2, 1, 5]
    _, low, high = estimate(np.random.default_rng(0).normal(size=400), "iqm")
    assert high - low == pytest.approx(2 * 1.96 * 1.093 / 20, rel=0.15)


@given(st.lists(st.floats(-1e6, 1e6), min_size=1, max_size=9), st.sampled_from(["median", "iqm"]))
def test_an_estimate_lies_within_its_interval_and_the_scores(scores, statistic):
    value, low, high = estimate(np.array(scores), statistic)
    assert (np.diff([min(scores), low, value, high, max(scores)]) > -1e-6).all()


def test_uneven_and_unfinished_runs(tmp_path):
    write_run(tmp_path / "a", [1, 2, 3, 4])
    write_run(tmp_path / "b", [10, 30], step=150)
    write_run(tmp_path / "c", ["nan", 5, 7])
    write_run(tmp_path / "new", [])
    with (tmp_path / "c" / "progress.csv").open("a") as file:
        file.write("400,9")
    with pytest.warns(TfrlWarning, match="new.progress.csv has no rows"):
        (summary,) = summarize(list(find_runs(tmp_path)), "env_steps", None, "median")
    assert summary.metric == "val_episode_return"
    assert (summary.x.tolist(), summary.counts.tolist()) == ([200, 300, 400], [3, 3, 1])
    assert summary.estimates[:, 0].tolist() == [5, 7, 4]
    assert summary.last_shared == 1


@pytest.mark.parametrize("text", [MONITOR, RESAVED, MONITOR.replace(",", "\t").rstrip()])
def test_a_monitor_of_stable_baselines(text, tmp_path):
    (tmp_path / "monitor.csv").write_bytes(text.encode())
    (run,) = find_runs(tmp_path)
    assert run.task == "Pendulum-v1"
    assert np.array(run.curve("env_steps", "episode_return")).tolist() == [
        [200, 1200],
        [-1200.5, -1000.5],
    ]


def test_monitors_of_one_run_interleave_and_progress_has_gaps(tmp_path):
    (tmp_path / "0.monitor.csv").write_text(
        '#{"t_start": 10}\nr,l,t,is_success\n1,5,1,True\n1,5,4,True\n'
    )
    (tmp_path / "1.monitor.csv").write_text('#{"t_start": 12}\nr,l,t,is_success\n0,7,1,False\n')
    (run,) = find_runs(tmp_path)
    np.testing.assert_allclose(
        run.curve("env_steps", "success_rate"), [[5, 12, 17], [1, 1 / 2, 2 / 3]]
    )
    progress = (
        "rollout/ep_rew_mean;time/total_timesteps;eval/mean_reward\n1,5;100;\n;150;9,5\n2,5;200;\n"
    )
    (tmp_path / "progress.csv").write_text(progress)
    (run,) = find_runs(tmp_path)
    np.testing.assert_equal(run.curve("env_steps", "episode_return"), [[100, 200], [1.5, 2.5]])
    np.testing.assert_equal(run.curve("env_steps", "val_episode_return"), [[150], [9.5]])


@pytest.mark.parametrize(
    ("suffix", "start"), [("png", b"\x89PNG"), ("svg", b"<?xml"), ("pdf", b"%PDF")]
)
def test_the_command(suffix, start, tmp_path, capsys):
    for seed in range(3):
        write_run(tmp_path / "runs" / str(seed), [seed, 10 * seed])
    write_run(tmp_path / "other", [7, 8], agent="td3")
    out, runs = tmp_path / "new" / f"curves.{suffix}", tmp_path / "runs"
    assert (
        main(
            [
                "plot",
                str(runs),
                str(runs / "0"),
                f"_$\\x$|<b>={tmp_path / 'other'}",
                "--out",
                str(out),
            ]
        )
        == 0
    )
    rows = [re.sub(" +", " ", line) for line in capsys.readouterr().out.splitlines()[2:]]
    assert rows == [
        "| Pendulum-v1 | sac | 3 | 200 | val_episode_return | 10 | 0 to 20 |",
        r"| Pendulum-v1 | \_\$\\x\$\|\<b\> | 1 | 200 | val_episode_return | 8 | none |",
    ]
    assert out.read_bytes().startswith(start)
    if suffix == "png":
        pixels = np.array(Image.open(out).convert("RGB"), int)
        for colour in [(0, 114, 178), (213, 94, 0), (204, 227, 240)]:  # Two lines, and a band.
            assert (np.abs(pixels - colour).max(-1) <= 2).sum() > 200


@pytest.mark.parametrize("agents", [5, 17])
def test_a_long_legend_is_whole_and_hides_no_curve(agents, tmp_path, monkeypatch):
    figures, save = [], Figure.savefig
    monkeypatch.setattr(Figure, "savefig", lambda x, *a, **k: figures.append(x) or save(x, *a, **k))
    for i in range(agents):
        write_run(tmp_path / "runs" / str(i), [0, i], agent=f"optioncritic{i}")
    assert main(["plot", str(tmp_path / "runs"), "--out", str(tmp_path / "all.png")]) == 0
    (axes,) = figures[0].axes
    figures[0].draw_without_rendering()
    legend = axes.get_legend().get_window_extent()
    assert len(axes.get_legend().texts) == agents
    assert not legend.overlaps(axes.bbox)
    assert all(figures[0].bbox.contains(*corner) for corner in legend.corners())


def test_unlike_settings_are_not_taken_for_seeds_in_silence(tmp_path):
    for name, gamma in (("a", 0.9), ("b", 0.99)):
        write_run(tmp_path / name, [1], extra=f"gamma: {gamma}\nseed: {ord(name)}")
    with pytest.warns(TfrlWarning, match=r"differ in gamma: 0\.9, then 0\.99"):
        summarize(list(find_runs(tmp_path)), "seconds", None, "iqm")


@pytest.mark.filterwarnings("default::tfrl.TfrlWarning")
@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "holds no progress.csv"),
        (b"r,l,t\n,2,3\n", "lacks r, l or t in 1 rows"),
        (b"", "progress.csv has no rows"),
        (bytes(range(256)), "progress.csv is damaged"),
        (b"env_steps,episode_return\n1,2\n2,x\n", "progress.csv, line 3: 'x' is not a number"),
        (b"env_steps,episode_return\n1,2,5\n", "line 2, has 3 values for 2 columns"),
        (b"env_steps;episode_return\n1.000;2\n", "could be in ones or in thousands"),
    ],
)
def test_a_bad_log_is_named(content, message, tmp_path, capsys):
    if content is not None:
        (tmp_path / "progress.csv").write_bytes(content)
    assert main(["plot", str(tmp_path)]) == 2
    assert message in capsys.readouterr().err
