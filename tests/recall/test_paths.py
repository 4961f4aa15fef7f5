import pytest

from skillmem.lifecycle import globs
from skillmem.memory import GLOBAL, RECAP
from skillmem.recall.queries import Files


@pytest.mark.parametrize(
    ("glob", "covered", "others"),
    [
        ("*.py", ["a.py", "src/deep/a.py"], ["a.pyc", "py"]),
        ("src/*.py", ["src/a.py"], ["src/deep/a.py", "lib/src/a.py"]),
        ("src/**/*.test.{ts,tsx}", ["src/a.test.ts", "src/x/y/a.test.tsx"], ["src/a.ts", "a.test.ts"]),
        ("migrations/", ["migrations/1.sql", "db/migrations/1.sql"], ["migrations.md"]),
        ("./infra/**", ["infra/a", "infra\\b\\c.tf"], ["infrastructure/a"]),
        (".github", [".github/workflows/ci.yml"], ["github.py"]),
        ("app/[id]/page.tsx", ["app/[id]/page.tsx"], ["app/page.tsx"]),
        ("/Makefile", ["Makefile"], ["docs/Makefile"]),
        ("docs/caf\u00e9.md", ["docs/cafe\u0301.md", "docs/caf\u00e9.md"], ["docs/cafe.md"]),
        ("Dockerfile.*", ["ops/Dockerfile.dev"], ["Dockerfile"]),
    ],
)
def test_declared_globs(shelf, glob, covered, others):
    shelf.add("a", "Rule", files=(glob,))
    assert [path for path in (*covered, *others) if shelf.given(Files([path]))] == covered


@pytest.mark.parametrize(
    ("text", "scope", "covered", "others"),
    [
        (
            "Run notebooks/churn_model.ipynb.",
            GLOBAL,
            ["notebooks/churn_model.ipynb"],
            ["old/churn_model.ipynb", "model.py"],
        ),
        ("Edit `jest.config.js`, then the **Makefile**", GLOBAL, ["web/jest.config.js", "Makefile"], ["config.js"]),
        ("Add it to ~/.zshrc", GLOBAL, ["/home/dev/.zshrc"], ["zshrc"]),
        ("修改tides.toml文件", GLOBAL, ["tides.toml"], []),
        ("See https://example.com/docs/guide.html", GLOBAL, [], ["docs/guide.html"]),
        ("Say you have utils.py", GLOBAL, [], ["utils.py", "src/utils.py"]),
        ("Helpers go in utils.py", "shop", ["utils.py"], ["vendor/x/utils.py"]),
        ("All under src/billing/ uses cents", "shop", ["src/billing/tax.py"], ["src/cart.py"]),
        ("All under src/billing/ uses cents", GLOBAL, [], ["src/billing/tax.py"]),
    ],
)
def test_files_named_in_the_text(shelf, text, scope, covered, others):
    shelf.add("a", "Note", text, scope=scope)
    assert [path for path in (*covered, *others) if shelf.given(Files([path]))] == covered


def test_braces_cannot_multiply_without_end_or_crowd_out_a_later_glob():
    found = globs.patterns([f"{number}/" + "{a,b}" * 50 for number in range(99)] + ["last.py"])
    assert (len(found), "last.py" in found) == (globs.MAX_PATTERNS, True)


def test_the_closest_tie_comes_first_and_a_recap_never(shelf):
    shelf.add("declared", "Rule", files=("src/tax.py",))
    shelf.add("wide", "Rule", files=("*.py",))
    shelf.add("titled", "How src/tax.py rounds")
    shelf.add("passing", "Note", "Also see src/tax.py")
    shelf.add("recap", "Monday", "Changed src/tax.py", source=RECAP)
    assert shelf.given(Files(["src/tax.py"])) == ["declared", "wide", "titled", "passing"]
