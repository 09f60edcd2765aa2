import httpx
import pytest

from threadkeep.local.errors import LocalError
from threadkeep.local.opensearch_server import OpenSearchServer


@pytest.mark.slow
@pytest.mark.parametrize("version", ["3.5.0", "2.19.1"])
def test_a_killed_server_restarts_at_the_same_url_with_its_data(tmp_path, version):
    with (
        OpenSearchServer(tmp_path, version=version) as server,
        httpx.Client(base_url=server.url, trust_env=False) as client,
    ):
        assert client.get("/").json()["version"]["number"].startswith(version)
        client.put("/notes/_doc/1", json={"text": "kept"}, timeout=60).raise_for_status()
        server.restart(kill=True)
        assert client.get("/notes/_doc/1").json()["_source"] == {"text": "kept"}


@pytest.mark.slow
def test_a_failed_start_reports_the_cause(tmp_path):
    with pytest.raises(LocalError, match="Invalid initial heap size"):
        OpenSearchServer(tmp_path, heap="lots").start()


def test_a_version_is_checked_before_anything_is_installed(tmp_path):
    with pytest.raises(LocalError, match=r"must look like 3\.5\.0"):
        OpenSearchServer(tmp_path, version="../latest").start()
