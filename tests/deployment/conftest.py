import pytest

from tests.deployment.artifacts import Artifacts
from tests.deployment.deployment import Deployment
from tests.deployment.workload import exercise_rare_paths, replay_events


@pytest.fixture(scope="session")
def artifacts(tmp_path_factory):
    return Artifacts(tmp_path_factory.mktemp("build"))


@pytest.fixture(scope="module", params=["source", pytest.param("built", marks=[pytest.mark.slow, pytest.mark.build])])
def deployment(request, opensearch_url, ssm_url, tmp_path_factory):
    """A deployment that has made every kind of call. `results` holds the result of each event."""
    built = request.getfixturevalue("artifacts") if request.param == "built" else None
    with Deployment(tmp_path_factory.mktemp("deployment"), opensearch_url, ssm_url, built) as deployment:
        deployment.results = replay_events(deployment.start())
        exercise_rare_paths(deployment)
        yield deployment
