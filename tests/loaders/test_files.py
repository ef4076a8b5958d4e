import os
import random

import pytest

from ortdoctor.system.files import Files


@pytest.fixture
def root(tmp_path):
    (tmp_path / "secret").write_text("outside")
    (tmp_path / "root/usr/lib").mkdir(parents=True)
    (tmp_path / "root/usr/lib/file").write_text("inside")
    (tmp_path / "root/lib").symlink_to("/usr/lib")
    return tmp_path / "root"


def test_absolute_links_stay_in_the_root(root):
    files = Files(str(root))
    assert files.realpath("/lib/file") == "/usr/lib/file"
    assert files.realpath("/lib/..") == "/usr"
    assert files.read_bytes("/../../lib/file", 2) == b"in"
    assert (files.listdir("/lib"), files.size("/lib/file")) == (["file"], 6)
    assert (files.is_dir("/lib"), files.is_file("/lib")) == (True, False)
    assert files.binary("/lib/file").path == "/lib/file"


@pytest.mark.parametrize("target", ["../secret", "/../secret", "{}/secret", "absent/../../secret"])
def test_no_link_leads_out(root, target):
    (root / "link").symlink_to(target.format(root.parent))
    files = Files(str(root))
    assert files.read_bytes("/link", 99) is None
    assert files.binary("/link").unreadable


@pytest.mark.parametrize("path", ["/absent/../usr", "/usr/lib/file/../file", "/loop", "/a\0b"])
def test_paths_that_the_kernel_refuses(root, path):
    (root / "loop").symlink_to("/loop")
    for files, spelt in (Files(str(root)), path), (Files(), f"{root}{path}"):
        assert (files.is_file(spelt), files.listdir(spelt)) == (False, [])
        assert files.binary(spelt).unreadable


def test_random_links_never_lead_out(root):
    rng = random.Random(1)
    names = ["a", "b", "c", "d", "e"]
    parts = [*names, "..", "..", ".", "usr", "lib", "file", "secret", "root"]

    def path():
        return rng.choice(["", "/"]) + "/".join(rng.choices(parts, k=rng.randint(1, 4)))

    files, read = Files(str(root)), set()
    for _ in range(60):
        for link in (folder / name for folder in (root, root / "usr") for name in names):
            link.unlink(missing_ok=True)
            link.symlink_to(path())
        for asked in (path() for _ in range(100)):
            host = files.host_path(asked)
            assert not host or (os.path.realpath(host) + "/").startswith(f"{root}/")
            read.add(files.read_bytes(asked, 99))
    assert read == {None, b"inside"}


def test_pipes_and_devices_are_not_opened(root):
    os.mkfifo(root / "pipe")
    for path in (str(root / "pipe"), "/dev/zero"):
        assert Files().read_bytes(path, 9) is None
        assert Files().binary(path).unreadable == "Not a regular file"


def test_only_a_folder_that_is_there_counts_as_unreadable(root):
    (root / "loop").symlink_to("loop")
    files = Files()
    assert files.listdir(f"{root}/absent") == files.listdir(f"{root}/loop") == []
    assert list(files.unreadable) == [f"{root}/loop"]
