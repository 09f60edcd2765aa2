import os
import tempfile
from pathlib import Path

import pytest

from threadkeep.local import opensearch_user
from threadkeep.local.errors import LocalError
from threadkeep.local.files import move_directory

requires_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root runs OpenSearch as another user")


@pytest.mark.skipif(not Path("/dev/shm").is_dir(), reason="needs a second file system")
def test_a_directory_moves_across_file_systems_after_an_interrupted_move(tmp_path):
    with tempfile.TemporaryDirectory(dir="/dev/shm") as other:
        source = Path(other) / "engine"
        source.mkdir()
        (source / "segment").write_text("data")
        (tmp_path / "engine.partial").mkdir()
        move_directory(source, tmp_path / "engine")
        assert list(Path(other).iterdir()) == []
    assert (tmp_path / "engine" / "segment").read_text() == "data"


@requires_root
def test_data_under_a_private_directory_is_relocated_for_the_opensearch_user_and_moved_back(tmp_path):
    tmp_path.chmod(0o700)
    with opensearch_user.make_accessible(tmp_path / "engine") as relocated:
        (relocated / "segment").write_text("data")
        opensearch_user.transfer_ownership(relocated)
        assert opensearch_user.can_access(relocated)
        assert not opensearch_user.can_access(tmp_path)
    assert [path.name for path in tmp_path.rglob("*")] == ["engine", "segment"]
    assert not relocated.parent.exists()


def test_missing_relocated_data_is_an_error_and_not_an_empty_store(tmp_path):
    (tmp_path / "engine.moved").symlink_to("/var/lib/threadkeep/gone")
    with pytest.raises(LocalError, match="which does not exist"), opensearch_user.make_accessible(tmp_path / "engine"):
        pass
