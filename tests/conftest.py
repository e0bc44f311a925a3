import hypothesis
import pytest

import tfrl

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(params=tfrl.agents.__all__)
def agent_class(request):
    return getattr(tfrl.agents, request.param)
