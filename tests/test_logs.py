"""`tfrl plot` pools only what is alike, and reads each log as it was meant."""

import time

import numpy as np
import pytest

from tfrl.cli import main

pytestmark = pytest.mark.filterwarnings("always::tfrl.TfrlWarning")


@pytest.fixture
def plot(tmp_path, monkeypatch, capsys):
    """Writes files, and gives the table's rows as task, label, runs, x and score; and stderr."""
    monkeypatch.chdir(tmp_path)

    def run(files, *arguments):
        for name, content in files.items():
            (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            np.savez(path, **content) if isinstance(content, dict) else path.write_text(content)
        main(["plot", *(arguments or ["."])])
        out, err = capsys.readouterr()
        rows = [[cell.strip() for cell in line.split(" | ")] for line in out.splitlines()[2:]]
        return [(row[0][2:], *row[1:4], row[5]) for row in rows], err

    return run


def own(folder, *scores, settings=""):
    rows = "".join(f"{i},{100 * (i + 1)},{i + 1},{x}\n" for i, x in enumerate(scores))
    return {
        f"{folder}/progress.csv": f"epoch,env_steps,seconds,val_episode_return\n{rows}",
        f"{folder}/config.yaml": f"env: A-v0\nagent: sac\n{settings}",
    }


def monitor(score, length=10, task="A-v0", count=2, start=0):
    rows = "".join(f"{score},{length},{i + 1}\n" for i in range(count))
    return f'#{{"t_start": {start}, "env_id": "{task}"}}\nr,l,t\n{rows}'


EVALUATIONS = {"timesteps": [10, 20], "results": [[1, 3], [20, 40]], "successes": [[0, 0], [0, 1]]}
SB3 = "Stable-Baselines3"


def test_unlike_settings_get_a_row_each(plot):
    files = own("a", 1, settings="learning_rate: 0.1\nseed: 0\nvectorization: serial")
    files |= own("b", 3, settings="learning_rate: 0.1\nseed: 1\nvectorization: threads")
    files |= own("c", 9, settings="learning_rate: 0.2\nseed: 0\nenv_args: {token: MADEUP}")
    assert plot(files) == (
        [
            ("A-v0", "sac (learning_rate=0.1)", "2", "100", "2"),
            ("A-v0", r"sac (learning_rate=0.2, token=\<withheld\>)", "1", "100", "9"),
        ],
        "",
    )
    assert [row[1][:5] for row in plot({}, "all=.")[0]] == ["all ("] * 2
    rows, said = plot({}, "mine=a", "mine=c")
    assert (rows, "differ in learning_rate" in said) == ([("A-v0", "mine", "2", "100", "5")], True)


def test_copies_count_once_and_seeds_that_agree_do_not(plot):
    files = own("a", 1, 2, settings="seed: 0") | own("a copy", 1, 2, settings="seed: 0")
    files |= own("0 earlier", 1, settings="seed: 0") | own("b", 1, 2, settings="seed: 1")
    rows, said = plot(files)
    assert (rows, said.count("count as one run")) == ([("A-v0", "sac", "2", "200", "2")], 2)


def test_tasks_and_algorithms_of_stable_baselines_stay_apart(plot):
    files = {"ppo/x.monitor.csv": monitor(5), "ppo/y.monitor.csv": monitor(-9, task="My Env-v0")}
    files |= {"DQN_1/Monitor.CSV": monitor(1), "DQN_2/monitor.csv": monitor(2)}
    assert plot(files)[0] == [
        ("A-v0", f"{SB3} (dqn)", "2", "20", "1.5"),
        ("A-v0", f"{SB3} (ppo)", "1", "20", "5"),
        ("My Env-v0", SB3, "1", "20", "-9"),
    ]


@pytest.mark.parametrize(
    ("training", "evaluation"),
    [
        ("monitor.csv", "eval/monitor.csv"),
        ("train/0.monitor.csv", "eval_env/0.monitor.csv"),
        ("train.monitor.csv", "eval.monitor.csv"),
    ],
)
def test_evaluation_episodes_are_no_training(plot, training, evaluation):
    rows, said = plot({training: monitor(1), evaluation: monitor(500)})
    assert (rows, f"{evaluation} seems" in said) == ([("A-v0", SB3, "1", "20", "1")], True)
    assert plot({}, evaluation)[0][0][4] == "500"


@pytest.mark.parametrize("name", ["evaluations.npz", "results/evaluations.npz"])
def test_the_evaluations_of_a_run(plot, name):
    files = {name: EVALUATIONS, "0.monitor.csv": monitor(7, length=5)}
    assert plot(files) == ([("A-v0", SB3, "1", "20", "0.5")], "")
    assert plot({}, name, "--metric=eval/mean_reward")[0][0][3:] == ("20", "30")
    assert plot({}, ".", "--metric=r")[0][0][3:] == ("10", "7")
    assert plot({}, ".", "--x=time")[0][0][3:] == ("4", "0.5")  # 10 steps took 2 seconds.


def test_evaluation_rows_get_the_time_of_their_step(plot):
    text = "time/total_timesteps,time/time_elapsed,eval/mean_reward\n100,10,\n150,,7\n200,30,\n"
    assert plot({"Progress.CSV": text}, ".", "--x=time")[0][0][3:] == ("20", "7")


def test_an_atari_monitor_counts_frames(plot):
    rows, said = plot({"monitor.csv": monitor(21, 4000, "PongNoFrameskip-v4")})
    assert (rows[0][3], said) == ("2,000", "")
    rows, said = plot({"monitor.csv": monitor(21, 4000, "ALE/Pong-v5")})
    assert (rows[0][3], "divided by 4" in said) == ("2,000", True)


def test_a_monitor_that_a_resumed_run_appended_to(plot):
    text = monitor(0, count=200) + monitor(9, count=100).split("r,l,t\n")[1]
    assert plot({"monitor.csv": text})[0][0][3:] == ("3,000", "9")


@pytest.mark.parametrize(
    "ending",
    ["Total,300,3,3\n", "Summe,300,3,3\n", ",300,3,3\n", "2,300,3,4", "2,300", '2,300,3,"4'],
)
def test_a_total_or_an_unfinished_row_is_no_point(plot, ending):
    files = own("a", 1, 2)
    files["a/progress.csv"] += ending
    assert plot(files)[0] == [("A-v0", "sac", "1", "200", "2")]


def test_a_logs_own_columns_and_quoted_lines(plot):
    text = 'r,l,t,Note,Cost\n1,5,1,"fell,\n2,5,2",4\n3,5,2,,8\nTotal,10,3,,12\n'
    assert plot({"monitor.csv": text})[0][0][3:] == ("10", "2")
    assert plot({}, ".", "--metric=Cost")[0][0][3:] == ("10", "6")
    assert (
        "line 3, opens a quote" in plot({"monitor.csv": 'r,l,t,n\n1,5,1,\n1,5,2,"a\n1,5,3,\n'})[1]
    )


def test_names_and_paths_may_hold_equals_signs_and_markup(plot):
    rows, _ = plot(own("lr=0.1", 1) | own("b", 2), "lr=0.1=lr=0.1", "*best* <b>\x1b=b")
    assert [row[1] for row in rows] == ["lr=0.1", r"\*best\* \<b\>"]


BOMB = "a0: &a0 [1]\n" + "".join(f"a{i + 1}: &a{i + 1} [{f'*a{i},' * 30}]\n" for i in range(5))


@pytest.mark.parametrize(
    ("name", "start", "filler", "message"),
    [
        ("config.yaml", BOMB, "", "more than 10,000 values"),
        ("config.yaml", "a: " + "[" * 2000, "", "deeper than 8 levels"),
        ("progress.csv", "", "a,", "a line reaches 100,000 characters"),
        ("progress.csv", "env_steps,seconds\n", "1\n1\n", "5,000,000 lines"),
        ("progress.csv", "", "word\n", "no column named"),
        ("progress.csv", "env_steps,seconds\n", "a,b\n", "'a' is not a number"),
    ],
    ids=lambda text: text[:12],
)
def test_what_is_past_a_limit_is_refused_quickly(plot, name, start, filler, message):
    started = time.process_time()
    _, said = plot(own("a", 1) | {f"a/{name}": start + filler * 4_000_000})
    assert (message in said, time.process_time() - started < 3) == (True, True)


@pytest.mark.parametrize(
    "content",
    [
        "text",
        {"other": [1]},
        {"timesteps": [1, 2], "results": [[1]]},
        {"timesteps": [1], "results": [None]},
    ],
)
def test_bad_evaluations_are_named(plot, content):
    assert "evaluations.npz is damaged" in plot({"evaluations.npz": content})[1]


@pytest.mark.parametrize(
    ("text", "score"),
    [
        ("env_steps;seconds;episode_return\n1;0,5;-8.25\n2;1,5;-799.087\n", "-799.1"),
        ("env_steps;seconds;episode_return\n1;0,5;-8\n2;1,5;-799.087\n", "-799,087"),
        ("Env Steps,Episode Return\n1,(2.5)\n", "-2.5"),
        ("env_steps,success_rate\n1,85%\n", "0.85"),
        ("r,l,t\n1,5,1\n#N/A,5,2\n# a note\n3,5,3\n", "2"),
    ],
)
def test_numbers_as_spreadsheets_write_them(plot, text, score):
    assert plot({"log.csv": text}, "log.csv")[0][0][4] == score


def test_a_spreadsheets_error_is_no_comment(plot):
    assert (
        "line 3: '#DIV/0!' is not a number"
        in plot({"monitor.csv": "r,l,t\n1,5,1\n#DIV/0!,5,2\n"})[1]
    )
