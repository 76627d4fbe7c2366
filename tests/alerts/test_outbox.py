"""What the outbox relies on in Apprise."""

from support import free_port

from iceblink.alerts import outbox
from iceblink.alerts.rules import Destination
from iceblink.storage.tables import Message


def test_a_picture_is_attached_from_any_folder(mailbox, tmp_path):
    (picture := tmp_path / "my maps, #1 100%?.png").write_bytes(b"\x89PNG")
    assert outbox.send(Destination(url=mailbox.url), "Fog", "ALERT", picture) is None
    (attached,) = mailbox.messages[0].iter_attachments()
    assert attached.get_content() == b"\x89PNG"


def test_a_service_that_takes_no_pictures_gets_the_words_once(river_home, slack):
    home = river_home()
    picture = home.store.files.put("pictures", ".png", lambda path: path.write_bytes(b"\x89PNG"))
    times = {"created": home.now(), "expires": home.now().replace(year=2021)}
    words = {"reference": "1", "topic": "river", "subject": "Fog", "body": "ALERT"}
    with home.store.writing() as session:
        session.add(Message(destination="chat", picture_file=picture, **words, **times))
    delivery = outbox.deliver(home.store, {"chat": Destination(url=slack.url)}, home.now())
    assert (delivery.sent, len(slack.posts)) == (1, 1)


def test_a_destination_of_several_urls_says_when_only_some_work(mailbox):
    both = Destination(url=f"{mailbox.url} json://127.0.0.1:{free_port()}")
    assert "only some of its URLs" in outbox.send(both, "Fog", "ALERT", None)


def test_a_slow_service_is_waited_for_unless_its_url_says_otherwise():
    client = outbox.client_for(Destination(url="json://127.0.0.1:1 json://127.0.0.1:1?rto=2"))
    assert [service.request_timeout[1] for service in client] == [outbox.REPLY_SECONDS, 2]
