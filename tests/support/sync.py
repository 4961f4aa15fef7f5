"""Several machines and a bare repository between them, and a person who can push to it."""

import re
import shutil
from pathlib import Path

from skillmem.memory import GLOBAL, State
from skillmem.review import decisions
from skillmem.store.memories import Selection
from skillmem.sync import run, setup
from skillmem.trust.accepted_keys import EVERYWHERE
from skillmem.write import changes
from tests.support.sandbox import Sandbox
from tests.support.world import AGENT, OWNER, World

SHOP = "https://git.example/acme/shop.git"
BANK = "https://git.example/acme/bank.git"
SHOP_FOLDER, BANK_FOLDER = "projects/git.example+acme+shop", "projects/git.example+acme+bank"
#: Git's upkeep starts a process after each fetch and push, and flushing to disk proves nothing here.
QUICK = "[maintenance]\nauto = false\n[receive]\nautogc = false\n[core]\nfsync = none\n"


def quick_sandbox(root):
    sandbox = Sandbox(root)
    (sandbox.user / ".gitconfig").write_text(QUICK, "utf-8")
    return sandbox


class Machine(World):
    """Its working folder is a checkout whose git remote is *origin*. Its home starts as a copy of *original*'s."""

    def __init__(self, root, network, origin=SHOP, original=None):
        self.network, self.skew = network, 0
        sandbox = quick_sandbox(root)
        if origin:
            with open(sandbox.folder / ".git/config", "a", encoding="utf-8") as config:
                config.write(f'[remote "origin"]\nurl = {origin}\n')
        if original:
            original.store.db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()
            ignored = shutil.ignore_patterns("*-wal", "*-shm")
            shutil.copytree(original.sandbox.user, sandbox.user, ignore=ignored, dirs_exist_ok=True)
        super().__init__(sandbox)

    def clock(self):
        return self.network.now + self.skew

    @property
    def keys(self):
        return self.workspace().approvals.keys

    @property
    def key(self):
        return self.keys.sync_key().key

    def join(self, remote, folder=None, **options):
        added = setup.add(self.workspace(folder), str(remote), **options)
        self.sync()
        return added

    def errors(self):
        """Sync, and return what went wrong with each remote."""
        return [each.error for each in run.sync(self.workspace()).values()]

    def sync(self):
        """Sync, and insist that it works. Returns the last remote's result."""
        self.network.now += 1
        results = list(run.sync(self.workspace()).values())
        assert not any(each.error for each in results), results
        return results[-1]

    def accept(self, other, reach=EVERYWHERE):
        self.keys.accept(other.key, reach, self.keys.unlock())

    def find(self, slug, folder=None):
        """The project's memory of that name, else the global one, in any state."""
        found = (self.store.memories.find(scope, slug) for scope in self.workspace(folder).scopes())
        return next(filter(None, found), None)

    def text(self, slug, folder=None):
        memory = self.find(slug, folder)
        return memory.body if memory and memory.state is State.LIVE else None

    def trusts(self, slug, folder=None):
        memory = self.find(slug, folder)
        return memory is not None and self.workspace(folder).approved(memory)

    def change(self, slug, body, author=AGENT):
        return self.edit(self.find(slug), author, body=body).memory

    def reword(self, slug, body):
        """The owner edits an approved memory, and approves the new text."""
        self.network.now += 1
        return self.approve(self.change(slug, body, OWNER))

    def remove(self, slug):
        assert changes.retire(self.workspace(), self.find(slug), OWNER)

    def untrust(self, slug):
        decisions.untrust(self.workspace(), self.find(slug), OWNER.owner)

    def share(self, slug, folder=None):
        workspace, memory = self.workspace(folder), self.find(slug, folder)
        setup.share(workspace, memory, setup.team_for(workspace, memory), OWNER.owner)

    def proposals(self):
        """What waits in review: the new text, or the kind of change."""
        return [each.content.body if each.content else str(each.change) for each in self.store.proposals.waiting()]

    def globals(self):
        return {each.slug: each.body for each in self.store.memories.select(Selection([GLOBAL]))}


class Pusher:
    """Someone with a checkout of the remote, an editor and the right to push."""

    def __init__(self, sandbox, remote):
        self.sandbox, self.remote = sandbox, remote
        self.folder = sandbox.root / remote.stem
        sandbox.git("clone", "-q", remote, self.folder)

    def git(self, *words):
        return self.sandbox.git(*words, cwd=self.folder)

    def pull(self):
        self.git("fetch", "-q")
        self.git("reset", "-q", "--hard", "origin/main")
        return self

    def files(self):
        paths = (path for path in self.folder.rglob("*") if path.is_file())
        named = {path.relative_to(self.folder).as_posix(): path for path in paths}
        return {name: path.read_bytes() for name, path in named.items() if not name.startswith(".git/")}

    def read(self, path):
        return (self.pull().folder / path).read_text("utf-8")

    def push(self, changed):
        """Commit each path's new text, bytes or None."""
        self.pull()
        for name, data in changed.items():
            path = self.folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.unlink() if data is None else path.write_bytes(data.encode() if isinstance(data, str) else data)
        self.git("add", "-A")
        self.git("commit", "-q", "-m", "By hand")
        self.git("push", "-q", "origin", "HEAD:main")

    def replace(self, path, old, new):
        text = self.read(path)
        assert old in text
        self.push({path: text.replace(old, new)})


class Network:
    def __init__(self, root):
        self.root, self.now, self.machines = Path(root), 1_800_000_000, []
        self.outsider = quick_sandbox(self.root / "outsider")
        self.remote = self.bare("memory")

    def close(self):
        for machine in self.machines:
            machine.close()

    def bare(self, name):
        path = self.root / f"{name}.git"
        self.outsider.git("init", "-q", "--bare", "-b", "main", "--template=", path)
        return path

    def machine(self, origin=SHOP, *, copy_of=None):
        self.machines.append(Machine(self.root / f"machine-{len(self.machines)}", self, origin, copy_of))
        return self.machines[-1]

    def joined(self, count, *, origin=SHOP, accepting=False, **options):
        machines = [self.machine(origin) for _ in range(count)]
        for machine in machines:
            setup.add(machine.workspace(), str(self.remote), **options)
            for other in machines if accepting else ():
                if other is not machine:
                    machine.accept(other)
        return machines

    def pusher(self, remote=None):
        return Pusher(self.outsider, remote or self.remote)

    def everything(self, remote=None):
        """Every object that the remote has ever been sent, as text."""
        words = ("cat-file", "--batch-all-objects", "--batch")
        return self.outsider.git(*words, cwd=remote or self.remote)

    def head(self):
        return self.outsider.git("rev-parse", "main", cwd=self.remote)


def sync(*machines):
    for machine in machines:
        machine.sync()


FIELDS = [
    *("title", "kind", "tags", "files", "expires", "side_files", "pinned", "origin", "agent"),
    *("revision", "follows", "approvals", "superseded_by"),
]
VALUES = [
    *("", "~", "[", "[a, [b]]", "{a: b}", "&a [*a]", "*a", "!!binary AA==", "!!set {a}", "!!python/name:os.system"),
    *("0001-01-01T00:00+23:59", "0001-01-02", "9999-12-31T23:59:59-23:59", "1e999", '"\\ud800"', '"\\0"', "|\n  a"),
    *("0" * 20 + "-00000000", "[' ', 'a b c']", "? a", "\x00", "\x85", "\u2028", "\r", "\n---\n", "\n<<: {a: b}"),
]


def mutated(chance, data):
    """*data* with a few fields given awkward values, and a few bytes cut out, repeated or changed."""
    for _ in range(chance.randint(1, 3)):
        start = chance.randrange(len(data) + 1)
        end = start + chance.choice((0, 1, 5, 200))
        if chance.random() < 0.6:
            name = chance.choice(FIELDS)
            data = re.sub(rf"(?m)^{name}:.*\n(?:- .*\n)*".encode(), b"", data)
            data = data.replace(b"\n", f"\n{name}: {chance.choice(VALUES)}\n".encode(), 1)
        else:
            data = data[:start] + chance.choice((b"", data[start:end] * 2, chance.randbytes(2))) + data[end:]
    return data
