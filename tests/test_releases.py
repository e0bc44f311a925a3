"""Labels, rollbacks and pruning, as a server that has the users' config and flags sees them."""

import concurrent.futures
import contextlib
import csv
import json
import shlex
import shutil
import stat

import pytest
import yaml
from google.protobuf import text_format
from gymnasium import spaces
from helpers import python
from hypothesis import given, settings
from hypothesis import strategies as st
from model_server import Double, RefusedError, export
from probes import ROOT, UNIT
from tensorflow_serving.config.model_server_config_pb2 import ModelServerConfig

from tfrl import Client, Releases, ServingError, TfrlError, TfrlWarning
from tfrl.agents import DDPG
from tfrl.cli import main
from tfrl.serving import launch, model_config, rest
from tfrl.serving.publish import check_publishable

ALL = "model_version_policy { all {} }"


@pytest.fixture(scope="module")
def agents():
    return {n: DDPG(UNIT, UNIT, seed=n, hidden_units=(4,)) for n in (1, 2, 3)}


@pytest.fixture(scope="module")
def exports(agents, tmp_path_factory):
    root = tmp_path_factory.mktemp("exports")
    for number, agent in agents.items():
        export(agent, root / "m" / str(number))
    export(DDPG(UNIT, spaces.Box(2, 5, (1,)), hidden_units=(4,)), root / "wide")
    model_config.write_config(root / "m")
    return root


@pytest.fixture
def folder(exports, tmp_path, monkeypatch):
    monkeypatch.setattr(rest, "POLL_SECONDS", 0)
    return shutil.copytree(exports / "m", tmp_path / "m")


def edit(folder, old, new):
    path = folder / "models.config"
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def serving(folder, **options):
    return contextlib.closing(Double({"m": folder}, **options))


def loaded(server, label=None):
    model = server.models["m"]
    model.poll()
    return model.find(None, label).number


@contextlib.contextmanager
def refused(message, folder):
    def contents():
        files = (path for path in folder.rglob("*") if path.name != model_config.LOCK)
        return {path: path.is_file() and path.read_bytes() for path in files}

    before = contents()
    with pytest.raises(TfrlError, match=message):
        yield
    assert contents() == before


@pytest.mark.parametrize("protocol", ["rest", "grpc"])
def test_a_canary_is_promoted_and_rolled_back_under_running_clients(protocol, folder, agents):
    def answers():
        actions = {n: pytest.approx(agent.act([0.7]), abs=1e-7) for n, agent in agents.items()}
        return [next(n for n in agents if client.act([0.7]) == actions[n]) for client in clients]

    with serving(folder) as server, contextlib.ExitStack() as stack:
        assert main(["label", str(folder), "stable", "2"]) == 0
        assert main(["label", str(folder), "canary"]) == 0
        names = ("m", "m/labels/stable", "m/labels/canary", "m/versions/3")
        clients = [stack.enter_context(Client(server.address(protocol, x))) for x in names]
        assert answers() == [3, 2, 3, 3]
        assert main(["label", str(folder), "stable", "3"]) == 0
        assert answers() == [3, 3, 3, 3]
        assert main(["rollback", str(folder)]) == 0
        assert answers() == [2, 2, 2, 3]
        assert [client.version for client in clients] == [4, 2, 2, 3]
        assert main(["label", str(folder), "canary", "--remove"]) == 0
        with pytest.raises(ServingError, match=r"Unrecognized .* label: canary.*tfrl label"):
            clients[2].act([0.7])


def test_each_rollback_goes_further_back_and_never_to_a_withdrawn_version(folder, capsys):
    def policy(version):
        return (folder / str(version) / "assets.extra" / "tfrl.json").read_text()

    releases = Releases(folder)
    releases.label("stable", 2)
    assert (releases.rollback(), releases.labels) == (4, {"stable": 2})
    assert (releases.rollback(), releases.labels) == (5, {"stable": 1})
    assert [policy(4), policy(5)] == [policy(2), policy(1)]
    with refused("none before it", folder):
        releases.rollback()
    with refused("already serves version 1", folder):
        releases.rollback(1)
    assert main(["rollback", str(folder), "--to", "3"]) == 0
    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert lines[0] == "Rolled back to version 3, which is served as version 6."
    assert lines[-4:] == [
        "3 - - label stable",
        "4 - - copy of 2",
        "5 - - copy of 1",
        "6 - - served, copy of 3",
    ]


def test_a_rollback_reaches_a_server_that_never_reads_its_config_again(folder, agents):
    (folder / "models.config").unlink()  # As with --model_base_path.
    with serving(folder, flags={}) as server, Client(server.address("rest", "m")) as client:
        Releases(folder).rollback()
        assert client.act([0.7]) == pytest.approx(agents[2].act([0.7]), abs=1e-7)


def test_a_server_starts_with_labels_only_with_the_flags_that_users_get(folder):
    Releases(folder).label("stable", 1)
    with pytest.raises(RefusedError, match="not currently available"):
        Double({"m": folder}, flags={})
    with serving(folder) as server:
        assert loaded(server, "stable") == 1


def test_a_label_moved_to_a_version_that_is_still_loading_follows_at_the_next_poll(folder):
    releases = Releases(folder)
    releases.label("canary")
    with serving(folder) as server:
        shutil.copytree(folder / "1", folder / "4")
        releases.label("canary")
        model = server.models["m"]
        assert [model.find(None, "canary").number for _ in range(2)] == [3, 4]


def test_versions_that_the_user_pins(folder, agents):
    edit(folder, ALL, "model_version_policy { specific { versions: [1, 2] } }  # Approved.")
    releases = Releases(folder)
    assert (releases.served, releases.label("stable")) == (2, 2)
    with refused("only to a version that the server has loaded", folder):
        releases.label("stable", 3)
    with refused("only to a version that the server has loaded", folder):
        releases.rollback(3)
    with serving(folder) as server:
        assert releases.rollback() == 4
        assert (loaded(server), loaded(server, "stable")) == (4, 1)
        # What tfrl refuses to write: the label is checked first, so version 3 is never loaded.
        edit(folder, "[1, 2]", "[1, 2, 3]")
        edit(folder, "value: 1", "value: 3")
        assert [loaded(server, "stable") for _ in range(3)] == [1, 1, 1]
    assert "# Approved." in (folder / "models.config").read_text()


def test_a_new_version_never_unloads_a_labelled_one(folder, agents):
    edit(folder, ALL, "model_version_policy { latest { num_versions: 2 } }")
    releases, agent = Releases(folder), agents[1]
    with refused("does not load version 1", folder):
        releases.label("stable", 1)
    releases.label("stable", 2)
    for call in (releases.rollback, lambda: agent.publish(folder, force=True)):
        with refused("unload version 2, which has the label 'stable'", folder):
            call()
    releases.label("stable", 3)
    assert check_publishable(agent.policy, folder, agent.export_metadata()) == folder / "3"
    with serving(folder) as server:
        releases.rollback()  # Version 2 is unloaded, so the label goes to its copy.
        assert loaded(server, "stable") == 4


def test_a_label_or_a_rollback_keeps_the_spaces_unless_forced(folder, exports):
    shutil.copytree(exports / "wide", folder / "4")
    releases = Releases(folder)
    releases.label("stable", 3)
    for call in (lambda **x: releases.label("stable", 4, **x), releases.rollback):
        with refused(r"has the action space.*--force", folder):
            call()
        with pytest.warns(TfrlWarning, match="callers will break"):
            call(force=True)
    assert (releases.served, releases.labels) == (5, {"stable": 3})


def test_pruning_spares_what_is_in_use_and_what_tfrl_did_not_write(folder, capsys):
    for number in range(4, 9):
        shutil.copytree(folder / "1", folder / str(number))
    releases = Releases(folder)
    assert releases.rollback(1) == 9
    shutil.copytree(folder / "2", folder / "10")
    edit(folder, ALL, "model_version_policy { specific { versions: 2 versions: 3 } }")
    edit(folder, "model_platform", 'version_labels { key: "old" value: 4 } model_platform')
    (folder / "5" / "NOTES.txt").write_text("mine")
    shutil.rmtree(folder / "6" / "assets.extra")
    assert main(["prune", str(folder), "--keep", "1"]) == 0
    assert "Deleted versions: 1, 7, 8, 9." in capsys.readouterr().out
    assert releases.versions == [2, 3, 4, 5, 6, 10]
    assert not list(folder.glob(".tfrl*"))


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("label DIR stable 9", "no version 9: it has [1, 2, 3]"),
        ("label DIR 2 stable", "VERSION"),
        ("label DIR 2", "cannot be a label"),
        ("label DIR a/b", "cannot be a label"),
        ('label DIR a"b', "cannot be a label"),
        ("label DIR stabel --remove", "Did you mean 'stable'?"),
        ("label DIR stable 1 --remove", "no VERSION"),
        ("rollback DIR --to 7", "no version 7"),
        ("rollback DIR/1", "holds no versions"),
        ("prune DIR --keep 0", "--keep"),
        ("versions DIR/none", "holds no versions"),
    ],
)
def test_a_mistaken_command_changes_nothing(words, message, folder, capsys):
    Releases(folder).label("stable")
    with refused("exit 2", folder):
        raise TfrlError(f"exit {main([x.replace('DIR', str(folder)) for x in words.split()])}")
    assert message in capsys.readouterr().err


def test_two_editors_lose_no_change_and_a_reader_never_sees_half_a_file(folder):
    def read():
        text_format.Parse((folder / "models.config").read_text(), config := ModelServerConfig())
        assert config.model_config_list.config[0].name == "m"

    with concurrent.futures.ThreadPoolExecutor(6) as pool:
        calls = [pool.submit(Releases(folder).label, f"l{n}", 1 + n % 3) for n in range(18)]
        calls += [pool.submit(read) for _ in range(200)]
        for call in calls:
            call.result()
    assert Releases(folder).labels == {f"l{n}": 1 + n % 3 for n in range(18)}


EDITED = """# The arm. version_labels { key: "stable" value: 9 }
model_config_list: {
  config: {
    name: 'arm "7" }'  # Café
    base_path: "/srv/" "m"
    model_platform: "tensorflow";
    model_version_policy < all: {} >,
    version_labels {
      key: "stable"  # Signed off.
      value: 0x1
    }
  },
  config { name: "leg" base_path: "/srv/leg" model_platform: "tensorflow" version_labels { key: "stable" value: 1 } }
}
"""  # noqa: E501


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_an_edit_changes_nothing_but_the_label(folder, newline, tmp_path):
    def text(content):
        return content.replace("\n", newline).encode()

    path, releases = tmp_path / "kept-in-git", Releases(folder)
    path.write_bytes(b"\xef\xbb\xbf" + text(EDITED))  # The server would refuse this mark.
    path.chmod(0o640)
    (folder / "models.config").unlink()
    (folder / "models.config").symlink_to(path)
    releases.label("stable", 2)
    releases.label("canary", 3)
    moved = EDITED.replace("0x1", "2")
    canary = '    version_labels { key: "canary" value: 3 }\n  },'
    assert path.read_bytes() == text(moved.replace("  },", canary))
    releases.unlabel("canary")
    assert (path.read_bytes(), stat.S_IMODE(path.stat().st_mode)) == (text(moved), 0o640)


def test_a_config_for_several_models_is_edited_where_it_is(tmp_path):
    shipped, folder = ROOT / "savedmodels", tmp_path / "CartPole-v1"
    shutil.copy(shipped / "models.config", tmp_path)
    shutil.copytree(shipped / folder.name, folder)
    Releases(folder).label("stable")
    label = 'version_labels { key: "stable" value: 1 } '
    text = (tmp_path / "models.config").read_text()
    assert text.replace(label, "") == (shipped / "models.config").read_text()
    assert [folder.name in line for line in text.splitlines() if label in line] == [True]
    assert [path.name for path in folder.iterdir()] == ["1"]
    docker = shlex.split(launch.commands(folder / "1")[0])
    assert f"type=bind,source={tmp_path},target=/models,readonly" in docker
    assert "--model_config_file=/models/models.config" in docker


GAPS = st.sampled_from([" ", "\n", "\r\n", "\t", ' # a, } " ]\n'])
LABELS = st.tuples(st.sampled_from("abc"), st.integers(0, 3))


@st.composite
def configs(draw):
    """One model, written in any of the ways that the text format allows."""

    def message(*words):
        opener, closer = draw(st.sampled_from(["{}", "<>"]))
        return [opener, *words, closer]

    def label(key, value):
        fields = [["key", ":", f"'{key}'"], ["value", ":", str(value)] if value else []]
        return message(*(word for field in draw(st.permutations(fields)) for word in field))

    words = ['name: "m" base_path: "/m" model_platform: "tensorflow"']
    for group in draw(st.lists(st.lists(LABELS, min_size=1, max_size=3), max_size=3)):
        if len(group) == 1 and draw(st.booleans()):
            words += ["version_labels", draw(st.sampled_from(["", ":"])), *label(*group[0])]
        else:
            items = [word for one in group for word in (",", *label(*one))]
            words += ["version_labels", ":", "[", *items[1:], "]"]
        words.append(draw(st.sampled_from(["", ",", ";"])))
    words = ["model_config_list", *message("config", *message(*words))]
    return "".join(word + draw(GAPS) for word in words)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(configs(), LABELS)
def test_an_edit_means_what_protobuf_reads(text, change):
    (key, version), config = change, text_format.Parse(text, ModelServerConfig())
    entry = model_config.Entry(ROOT, text, 0, config.model_config_list.config[0])
    assert entry.with_label(key, version).labels == entry.labels | {key: version}
    assert entry.without_label(key).labels == {k: v for k, v in entry.labels.items() if k != key}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("model_version_policy", "version_policy", 'line 7:5 .* no field named "version_policy"'),
        ('"m"', "\u201cm\u201d", "line 3"),
        ("name: ", "name:\u00a0", r"line 3 has the character U\+00A0"),
        ("/models/m", "models/m", "not absolute"),
        ('model_platform: "tensorflow"', "", "has no `model_platform"),
        ("  }\n}", '} config { name: "m" } }', "twice"),
        ("  }\n}", "", "Expected"),
        ("# Without", "#" * 2**20, "larger than 1 MB"),
        ("all {}", "all {" * 5000, "line 7"),
    ],
    ids=range(9),
)
def test_a_config_that_the_server_would_refuse_is_named(old, new, message, folder, agents):
    edit(folder, old, new)
    for call in (lambda: Releases(folder).label("a"), lambda: agents[1].publish(folder)):
        with refused(f"models.config .*{message}", folder):
            call()


def test_the_compose_file_and_the_commands_keep_names_as_text(folder):
    name, path = 'a b: "#$(x)?', '/srv/$HOME, "é": #\n{x}'
    edit(folder, '"m"', json.dumps(name))
    edit(folder, '"/models/m"', json.dumps(path, ensure_ascii=False))
    Releases(folder).label("stable")
    text = (folder / "compose.yaml").read_text()
    service = yaml.safe_load(text)["services"]["serving"]
    docker, curl, _ = map(shlex.split, launch.commands(folder / "1"))
    assert "NEVER RUN" in text
    assert service["volumes"][0]["target"] == path.replace("$", "$$")
    flags = docker[docker.index(service["image"]) + 1 :]
    assert service["command"] == [flag.replace("$", "$$") for flag in flags]
    assert flags[0] == f"--model_config_file={path}/models.config"
    assert next(csv.reader([docker[docker.index("--mount") + 1]]))[2] == f"target={path}"
    assert curl[-1].endswith("/models/a%20b%3A%20%22%23%24%28x%29%3F:predict")
    assert all(port.startswith("127.0.0.1:") for port in service["ports"])

    (folder / "compose.yaml").rename(folder / "docker-compose.yml")
    Releases(folder).label("canary")
    assert not (folder / "compose.yaml").exists()  # Docker would prefer it to the user's.


def test_a_rollback_needs_no_tensorflow(folder):
    code = """
import sys
sys.modules.update(tensorflow=None, keras=None)
from tfrl.cli import main
print(main(["label", sys.argv[1], "stable"]), main(["rollback", sys.argv[1]]))
"""
    assert python(code, folder) == "0 0"
