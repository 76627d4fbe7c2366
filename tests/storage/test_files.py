import pytest
from pydantic import SecretStr
from support import run_cycle

from iceblink.errors import IceblinkError
from iceblink.service import rebuilding
from iceblink.storage.failures import ArchiveError
from iceblink.storage.files import Files


@pytest.fixture(params=["folder", "shared folder", "s3"])
def url(request, tmp_path):
    if request.param == "s3":
        return request.getfixturevalue("s3_url")
    return None if request.param == "folder" else f"file://{tmp_path}/shared"


def files_in(folder, url):
    return Files(folder / "files", folder / "scratch", url and SecretStr(url))


def put(files, content):
    return files.put("area", ".txt", lambda path: path.write_bytes(content))


def test_a_file_is_named_by_its_content_and_found_from_another_machine(url, tmp_path):
    here = files_in(tmp_path, url)
    there = files_in(tmp_path / "there", url) if url else here
    assert there.keys() == set()
    ice, fog = put(here, b"ice"), put(here, b"fog")
    assert put(here, b"ice") == ice and there.keys() == {ice, fog}
    assert there.path(ice).read_bytes() == b"ice"
    here.remove(fog)
    assert there.keys() == {ice}
    with pytest.raises(IceblinkError, match="is missing; restore a backup"):
        there.path(fog)


def test_a_write_that_fails_leaves_nothing(url, tmp_path):
    def half(path):
        path.write_bytes(b"ic")
        raise OSError(28, "No space left on device")

    files = files_in(tmp_path, url)
    with pytest.raises(ArchiveError, match="No space left"):
        files.put("area", ".txt", half)
    assert files.keys() == set() and list(files.scratch.iterdir()) == []


def test_a_damaged_remote_file_is_never_used(tmp_path):
    url = f"file://{tmp_path}/shared"
    key = put(files_in(tmp_path, url), b"ice")
    (tmp_path / "shared" / key).write_bytes(b"fog")
    with pytest.raises(IceblinkError, match="damaged"):
        files_in(tmp_path / "there", url).path(key)


def test_a_mistyped_bucket_is_an_error_and_is_not_created(s3_url, tmp_path):
    for _ in range(2):
        with pytest.raises(ArchiveError, match="could not write"):
            put(files_in(tmp_path, "s3://no-such-bucket/archive"), b"ice")


def test_two_machines_share_one_archive(river_home, postgres_url, s3_url):
    first, second = (river_home(database_url=postgres_url, files_url=s3_url) for _ in range(2))
    assert run_cycle(first, "river") == run_cycle(second, "river") == []
    [issue] = rebuilding.archived(second, "river", "operational", "all")
    assert rebuilding.compare(second, issue).agrees()
