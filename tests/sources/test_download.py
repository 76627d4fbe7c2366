import gzip
import time
from contextlib import closing

import pytest
from support import free_port

from iceblink.errors import BadInput, NotPublished, ProviderError
from iceblink.settings import DownloadSettings
from iceblink.simulation.server import Reply, Server
from iceblink.sources.download import Downloader


@pytest.fixture
def downloader():
    with closing(Downloader(DownloadSettings(pause_seconds=0, tries=3, max_megabytes=1))) as made:
        yield made


def test_an_unchanged_file_costs_a_conditional_request(server, downloader, tmp_path):
    server.files["/a"] = b"ice"
    conditions = downloader.save(f"{server.url}/a", tmp_path / "a")
    assert (tmp_path / "a").read_bytes() == b"ice"
    assert downloader.save(f"{server.url}/a", tmp_path / "b", conditions) is None


@pytest.mark.parametrize(
    "fault", [Reply(status=503), Reply(status=429), Reply(b"i", headers={"Content-Length": "9"})]
)
def test_a_passing_fault_is_retried_and_a_lasting_one_reported(server, downloader, fault):
    server.files["/a"] = b"ice"
    server.route("/a", lambda call: fault if len(server.log) != 2 else None)
    assert downloader.get(f"{server.url}/a") == b"ice"
    with pytest.raises(ProviderError, match="tried 3 times"):
        downloader.get(f"{server.url}/a")
    assert len(server.log) == 6


def test_a_missing_file_is_asked_for_once(server, downloader):
    with pytest.raises(NotPublished, match="404"):
        downloader.get(f"{server.url}/a")
    assert len(server.log) == 1


def test_a_silent_provider_times_out(server):
    server.route("/a", lambda call: time.sleep(1))
    impatient = Downloader(DownloadSettings(timeout_seconds=0.05, tries=1))
    with closing(impatient), pytest.raises(ProviderError, match="timed out"):
        impatient.get(f"{server.url}/a")


@pytest.mark.parametrize(
    "reply",
    [
        Reply(bytes(10**6 + 1)),
        Reply(gzip.compress(bytes(10**7)), 200, {"Content-Encoding": "gzip"}),
    ],
)
def test_an_oversized_download_is_refused(server, downloader, reply):
    server.route("/a", lambda call: reply)
    with pytest.raises(BadInput, match="max_megabytes"):
        downloader.get(f"{server.url}/a")


def test_a_compressed_reply_is_unpacked_and_must_be_whole(server, downloader):
    body, packed = bytes(range(256)) * 3000, {"Content-Encoding": "gzip"}
    server.route("/a", lambda call: Reply(gzip.compress(body) + gzip.compress(b"!"), 200, packed))
    server.route("/b", lambda call: Reply(gzip.compress(body)[:-20], 200, packed))
    assert downloader.get(f"{server.url}/a") == body + b"!"
    with pytest.raises(ProviderError, match="broke off"):
        downloader.get(f"{server.url}/b")


def test_a_password_follows_a_redirect_on_its_own_server_only(server, downloader):
    with Server() as other:
        other.files["/c"] = b"ice"
        server.route("/a", lambda call: Reply(status=302, headers={"Location": "/b"}))
        server.route("/b", lambda call: Reply(status=302, headers={"Location": f"{other.url}/c"}))
        assert downloader.get(server.url.replace("//", "//me:s3cret@") + "/a") == b"ice"
    sent = ["authorization" in call.headers for call, _ in server.log + other.log]
    assert sent == [True, True, False]


def test_a_byte_range_must_be_honoured(server, downloader):
    server.files["/a"] = b"iceblink"
    assert downloader.get(f"{server.url}/a", 3, 5) == b"bl"
    server.route("/a", lambda call: Reply(b"iceblink"))
    with pytest.raises(ProviderError, match="ignored the byte range"):
        downloader.get(f"{server.url}/a", 3, 5)


def test_a_mirrors_password_is_not_in_the_message(downloader):
    with pytest.raises(ProviderError) as caught:
        downloader.get(f"http://me:s3cret@127.0.0.1:{free_port()}/a")
    assert "s3cret" not in str(caught.value)
