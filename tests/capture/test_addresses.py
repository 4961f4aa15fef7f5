import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skillmem.agents.events import Action, Tool
from skillmem.capture.addresses import MAX_ADDRESS_CHARS, covers, taken_in
from tests.support.capture import TOKEN


def shell(line):
    return taken_in(Tool(Action.COMMAND, command=line))


@pytest.mark.parametrize(
    ("line", "address"),
    [
        ("curl -s https://a.example/x | head", "https://a.example/x"),
        ("cd /tmp && sudo timeout 5 wget -q 'https://a.example/x?page=2&n=1#top'", "https://a.example/x?page=2&n=1"),
        ("curl -H 'Accept: text/html' a.example/x", "https://a.example/x"),
        ("curl a.example", "https://a.example"),
        ('curl "$URL"', "shell:curl"),
        ('URL=https://a.example/x; curl "$URL"', "https://a.example/x"),
        ('echo "$(curl https://a.example/x)"', "https://a.example/x"),
        ("X=$(curl https://a.example/x)", "https://a.example/x"),
        ("bash -lc 'gh issue view 12'", "gh:issue/12"),
        ("gh pr view 7 --comments", "gh:pr/7"),
        ("gh -R acme/shop issue view 12", "gh:acme/shop/issue/12"),
        ("gh api repos/acme/shop/issues/3", "gh:api/repos/acme/shop/issues/3"),
        ("jira issue view SHOP-4", "jira:issue/SHOP-4"),
        ("python -c \"import requests; print(requests.get('https://a.example/x').text)\"", "https://a.example/x"),
        ("python - <<EOF\nimport urllib\nurl = 'https://a.example/x'\nEOF", "https://a.example/x"),
        ("git clone https://git.example/a/b.git", "https://git.example/a/b.git"),
        ("git clone git@git.example:a/b.git", "git:git.example:a/b.git"),
        ("npm view left-pad readme", "npm:left-pad"),
        ("sed -n 1,40p web/node_modules/left-pad/README.md", "file:node_modules/left-pad/README.md"),
        ("Invoke-WebRequest -Uri https://a.example/x", "https://a.example/x"),
        ("pytest -q tests/test_http.py", None),
        ("grep -rn 'https://a.example' src", None),
        ("echo see https://a.example/x", None),
        ("git commit -m \"$(cat <<'EOF'\nFix it\n\nSee https://a.example/x\nEOF\n)\"", None),
        ("cat > notes.md <<EOF\ncurl https://a.example/x\nEOF", None),
        ("gh pr create --title 'list view' --body https://a.example/x", None),
        ("gh auth status", None),
        ("node_modules/.bin/jest", None),
        ("curl --version", None),
        ("skillmem learn x --steps 'curl https://a.example/x'", None),
    ],
)
def test_what_a_command_reads(line, address):
    assert shell(line) == ([address] if address else [])


def test_what_other_tools_read():
    search = Tool(Action.SEARCH, url="my private question", output="1. https://a.example/x, and more")
    assert taken_in(search) == ["web-search", "web-search:https://a.example/x"]
    assert taken_in(Tool(Action.MCP, "get_issue", server="tracker")) == ["mcp:tracker/get_issue"]
    assert taken_in(Tool(Action.MCP, "mem_get", server="skillmem")) == []
    assert taken_in(Tool(Action.READ, files=(r"C:\p\.venv\site-packages\x\README",))) == ["file:site-packages/x/README"]
    assert taken_in(Tool(Action.READ, files=("/p/README.md", "/p/src/vendors.py"))) == []


def test_an_address_keeps_no_credential():
    url = f"https://me:hunter2@A.example/{TOKEN}/x?id=4&access_token=abc&s={'f' * 40}"

    [address] = taken_in(Tool(Action.FETCH, url=url))

    assert address.startswith("https://a.example/[redacted")
    assert address.endswith("/x?id=4")


@pytest.mark.parametrize(
    ("source", "address", "covered"),
    [
        ("https://a.example/x", "https://a.example/x", True),
        ("http://www.A.example/x/", "https://a.example/x?page=2", True),
        ("https://a.example/x#part", "https://a.example/x/y", True),
        ("a.example", "https://docs.a.example:8443/x", True),
        ("a.example/x", "web-search:https://a.example/x", True),
        ("mcp:tracker", "mcp:tracker/get_issue", True),
        ("file:node_modules/left-pad", "file:node_modules/left-pad/README.md", True),
        ("https://a.example/x", "https://a.example/xy", False),
        ("https://a.example/x?id=1", "https://a.example/x?id=12", False),
        ("a.example", "https://data.example/x", False),
        ("a.example", "https://a.example.net/", False),
        ("/", "https://a.example/", False),
    ],
)
def test_what_a_source_covers(source, address, covered):
    assert covers(source, address) is covered


@settings(max_examples=60)
@given(st.lists(st.sampled_from([*"'\"`\\|;()\n \ud800\0", "curl ", "gh ", "<<E\n", "$(", "http://", "cat ", "a.b/"])))
def test_any_line_gives_addresses_that_can_be_stored(parts):
    assert all(0 < len(address.encode()) <= 4 * MAX_ADDRESS_CHARS for address in shell("".join(parts)))
