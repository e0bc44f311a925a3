import contextlib
import gc
import os
import signal

import hypothesis
import pytest

import tfrl
from tfrl.registry import AGENTS

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40)
hypothesis.settings.load_profile("seeded")
os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # ONNX Runtime otherwise reports its use to Microsoft.
os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.

# Tracing makes objects by the million, and each full collection would visit all of TensorFlow's.
gc.set_threshold(20_000, 10, 10)


def pytest_collection_finish():
    gc.collect()
    gc.freeze()


@pytest.fixture(scope="session", autouse=True)
def state_home(tmp_path_factory):
    """Keeps the list of the user's own modules out of the real home directory."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
        yield


@pytest.fixture(scope="module", autouse=True)
def tracing(request):
    """Real stacks keep objects alive, so the tests of leaks have them."""
    from quick_tracing import quick_tracing  # After tfrl has loaded TensorFlow, and quietly.

    tests_leaks = request.path.name in ("test_internals.py", "test_env_lifetimes.py")
    with contextlib.nullcontext() if tests_leaks else quick_tracing():
        yield


@pytest.fixture(params=tfrl.agents.__all__)
def any_agent_class(request):
    return getattr(tfrl.agents, request.param)


@pytest.fixture(params=[name for name, entry in AGENTS.items() if not entry.is_for_data])
def agent_class(request):
    """Those that need nothing but an environment."""
    return getattr(tfrl.agents, request.param)
