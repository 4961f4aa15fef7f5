"""Only the page itself, opened from a one-time address, is answered."""

import pytest

from skillmem.ui import app
from skillmem.ui.access import Access
from tests.support.ui import Visitor

API = {"/api/doctor": "GET", **{path: method for path, (method, _) in app.ROUTES.items()}}


def key_of(visitor):
    return visitor.server.access.address().partition("#key=")[2]


def test_it_listens_on_loopback_alone(owner):
    assert owner.server.listener.getsockname()[0] == "127.0.0.1"


def test_an_address_works_once_and_sets_no_cookie(owner):
    stranger, key = Visitor(owner.port), key_of(owner)
    first = stranger.request("POST", "/api/session", {"key": key})
    assert first.status == 200
    assert "set-cookie" not in first.headers
    assert "already used" in stranger.post("session", 403, key=key)["error"]
    stranger.post("session", 403, key="")


def test_no_route_answers_without_the_credential(owner, serve, monkeypatch):
    stranger = Visitor(owner.port)
    for stranger.credential in (None, "null", key_of(owner), serve().credential, owner.credential[:-1], "é"):
        for path, method in API.items():
            assert stranger.request(method, path, {}).status == 401, path

    monkeypatch.setattr(Access, "signed_in", lambda *_: True)
    assert stranger.request("GET", "/api/library").status == 200


@pytest.mark.parametrize(
    ("guard", "header", "values"),
    [
        ("own_host", "Host", ["evil.example:{port}", "127.0.0.1.evil.example:{port}", "127.0.0.1:1", "localhost", ""]),
        ("own_origin", "Origin", ["https://evil.example", "http://127.0.0.1:1", "https://127.0.0.1:{port}", "null"]),
    ],
)
def test_a_foreign_host_or_origin_is_refused_even_with_the_credential(owner, monkeypatch, guard, header, values):
    key = key_of(owner)
    for value in values:
        for path, method in {**API, "/": "GET", "/static/main.js": "GET", "/api/session": "POST"}.items():
            answer = owner.request(method, path, {"key": key}, **{header: value.format(port=owner.port)})
            assert answer.status == 403, (value, path)
            assert "access-control-allow-origin" not in answer.headers
    owner.post("session", key=key)  # a refused request did not use it up

    monkeypatch.setattr(Access, guard, lambda *_: True)
    assert owner.request("GET", "/api/library", **{header: values[0]}).status == 200


def test_localhost_is_a_name_of_ours(owner):
    name = f"localhost:{owner.port}"
    assert owner.request("GET", "/api/library", Host=name, Origin=f"http://{name}").status == 200


def test_every_answer_carries_the_policy(owner):
    stranger = Visitor(owner.port)
    answers = [owner.request("GET", path) for path in ("/", "/static/main.js", "/api/library", "/nowhere")]
    for answer in [*answers, stranger.request("GET", "/api/library"), owner.request("GET", "/", Host="evil.example")]:
        policy = answer.headers["content-security-policy"]
        assert "default-src 'none'" in policy
        assert "frame-ancestors 'none'" in policy
        assert not any(loose in policy for loose in ("unsafe", "*", "http", "data:"))
        assert answer.headers["cache-control"] == "no-store"


def test_only_the_pages_own_files_are_served(owner):
    stranger = Visitor(owner.port)
    assert stranger.request("GET", "/static/main.js").headers["content-type"].startswith("text/javascript")
    for path in ("/static/../app.py", "/static/%2e%2e/app.py", "/static/../api/library", "/static/"):
        assert stranger.request("GET", path).status == 404, path
