"""In a real browser: stored text stays text, and no other site or port gets in."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from skillmem.memory import Kind
from skillmem.ui import access
from skillmem.ui.access import Access
from skillmem.ui.app import STATIC
from tests.support.firewall import CRITICAL
from tests.support.ui import FOREIGN_NAME, expect, writer
from tests.support.world import OWNER

pytestmark = pytest.mark.browser


@pytest.fixture
def neighbour():
    """Another site, on another port of this machine. It notes each request."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.seen.append(f"{self.path}\n{self.headers}")
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            self.wfile.write(b"<title>neighbour</title>")

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.seen, server.address = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def markup(world, neighbour):
    """A memory, a change to it and a held write, with script and markup wherever a writer has a say."""
    short = "<img src=x onerror=document.title='ran'>"
    text = (
        f"</div></textarea>{short}<script>document.title='ran'</script><img src='{neighbour.address}/pixel'>"
        f"<a href='javascript:alert(1)'>link</a> ![image]({neighbour.address}/image) checkout notes"
    )
    fields = {"title": short, "tags": (short,), "files": (short,), "folder": world.sandbox.repository(short)}
    memory = world.add("markup", text, kind=Kind.FEEDBACK, author=OWNER, **fields)
    world.add("second", short, kind=Kind.FEEDBACK, author=OWNER, everywhere=True)
    world.edit(memory, OWNER, body=f"{text}\n{text}")
    stranger = writer(short, f"{neighbour.address}/{short}", source=short, branch=short, conversation=short)
    world.save("held", f"{text} {CRITICAL}", author=stranger, **fields)
    return world.get(memory)


def test_a_memory_full_of_script_and_markup_stays_text(markup, neighbour, look):
    page, requested = look(), []
    page.on("request", lambda request: requested.append(request.url))
    root = page.url.partition("#")[0]

    def check(selector):
        expect(page.locator(selector).first).to_contain_text("<img src=x")
        assert page.locator(":is(main, dialog) :is(img, script, iframe, a:not([href^='#/']))").count() == 0
        assert page.title() != "ran"

    for _ in range(3):
        check(".detail .text")
        page.keyboard.press("j")
    page.goto(f"{root}#/library?q=checkout")
    check(".memories")
    page.goto(f"{root}#/activity")
    page.get_by_role("textbox", name="Prompt").fill("checkout notes onerror document title")
    page.get_by_label("In the project").select_option(markup.scope)
    page.get_by_role("button", name="Try").click()
    check(".context")
    page.goto(f"{root}#/memory/{markup.id}")
    check(".versions")
    assert page.locator(".preview .text").text_content() == markup.body
    page.keyboard.press("e")
    expect(page.get_by_role("dialog").get_by_label("Text", exact=True)).to_have_value(markup.body)
    check("h1")
    assert neighbour.seen == []
    assert all(url.startswith(root) for url in requested)


@pytest.mark.parametrize("policy", [True, False])
def test_the_policy_stops_a_page_that_does_parse_html(markup, neighbour, look, monkeypatch, policy):
    """The control for both guards: with neither, the memory runs and its picture is fetched."""
    if not policy:
        monkeypatch.setattr(access, "POLICY", "")
    page = look()
    source = (STATIC / "preview.js").read_text("utf-8")
    careless = source.replace('h("div.text", marked(runs))', 'Object.assign(h("div.text"), { innerHTML: whole })')
    assert careless != source
    page.route("**/preview.js", lambda route: route.fulfill(body=careless, content_type="text/javascript"))
    page.goto(f"{page.url.partition('#')[0]}?#/memory/{markup.id}")
    if policy:
        expect(page.get_by_role("alert")).to_contain_text("TrustedHTML")
    else:
        expect(page).to_have_title("ran")
        page.wait_for_function("() => [...document.images].every((image) => image.complete)")
    assert any("/pixel" in request for request in neighbour.seen) != policy


def test_without_a_credential_nothing_is_shown(world, owner, tab):
    world.add("private", "The orders service runs on Postgres 16.", kind=Kind.FEEDBACK)
    address = owner.server.access.address()
    first = tab(address)
    expect(first.locator(".detail")).to_contain_text("Postgres")
    assert "key=" not in first.url
    first.reload()
    expect(first.locator(".detail")).to_contain_text("Postgres")

    for used_or_bare in (address, address.partition("#")[0]):
        page = tab(used_or_bare)
        expect(page.get_by_role("heading", level=1)).to_have_text("Not signed in")
        assert "Postgres" not in page.content()
    page.goto(owner.server.access.address())
    expect(page.locator(".detail")).to_contain_text("Postgres")


def test_another_port_gets_no_credential_and_cannot_act(owner, neighbour, look, monkeypatch):
    page = look()
    credential, root = page.evaluate("() => localStorage.credential"), page.url.partition("#")[0]
    page.goto(neighbour.address)
    assert page.evaluate("() => [localStorage.length, document.cookie]") == [0, ""]
    assert credential not in "".join(neighbour.seen)

    def unspent_after_its_try():
        """Even with a key in hand, the neighbour's request must not be acted on."""
        key = owner.server.access.address().partition("#key=")[2]
        send = "([url, body]) => fetch(url, { method: 'POST', mode: 'no-cors', body }).catch(() => {})"
        page.evaluate(send, [f"{root}api/session", f'{{"key": "{key}"}}'])
        return owner.ask("POST", "/api/session", {"key": key}).status == 200

    assert unspent_after_its_try()
    monkeypatch.setattr(Access, "own_origin", lambda *_: True)
    assert not unspent_after_its_try()


def test_a_foreign_name_for_this_machine_is_refused(owner, tab, monkeypatch):
    address = owner.server.access.address().replace("127.0.0.1", FOREIGN_NAME)
    expect(tab(address).locator("body")).to_contain_text("This page answers only at")

    monkeypatch.setattr(Access, "own_host", lambda *_: True)
    expect(tab(address).get_by_role("heading", level=1)).to_have_text("Inbox")
