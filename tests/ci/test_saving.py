"""Reports go onto files that exist already, some of which cannot be replaced."""

import pytest

from fixtures.tools import tool
from ortdoctor.support.saving import write_whole


def test_a_private_file_stays_private(tmp_path):
    path = tmp_path / "report.json"
    path.touch(0o600)
    write_whole(str(path), b"new")
    assert (path.read_bytes(), path.stat().st_mode & 0o777) == (b"new", 0o600)


@pytest.mark.full
@pytest.mark.parametrize("folder_mount", ["--bind", "--ro-bind"])
def test_a_mounted_file_is_written_in_place(doctor, tmp_path, folder_mount):
    folder, outside = tmp_path / "dev", tmp_path / "outside"
    folder.mkdir()
    (log := folder / "termination-log").touch()
    outside.write_text("old " * 10_000)
    mounts = ["--dev-bind", "/", "/", folder_mount, folder, folder, "--bind", outside, log]

    outcome = doctor("check", "--static", "-o", log, wrapper=[tool("bwrap"), *mounts])

    assert outcome.exit_code == 1, str(outcome)
    assert "FAIL" in outside.read_text()
    assert "old old" not in outside.read_text()
    assert list(folder.iterdir()) == [log]
