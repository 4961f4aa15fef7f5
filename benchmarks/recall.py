"""The til notes, imported and recalled through the installed hook and MCP server, beside the peer's."""

import tempfile
from collections.abc import Sequence
from pathlib import Path
from statistics import median

from benchmarks import corpus, systems
from benchmarks.corpus import ENGLISH, WORK, Row
from benchmarks.stores import embed_remembering
from benchmarks.systems import Ours, System

#: Seconds after which both systems' hooks have ended in silence.
GIVES_UP = 5
HEADING = ["system", "mode, model", "hit@5 / MRR", "useful", "false", "edit: useful", "edit: false", "prompt hook"]


def measure(system: System, data: Path, notes: Sequence[Row], every: int = 1) -> list[str]:
    """One row of the table. The hooks get one in *every* of the prompts and files."""
    asked, silent = corpus.queries(data, "til", ENGLISH), corpus.queries(data, "abstain")
    paths, unrelated = (corpus.queries(data, "til", [name]) for name in ("path", "none-path"))
    seconds = []

    def ids(numbers: list[int]) -> list[str]:
        return [notes[number]["id"] for number in numbers]

    def prompt(query: Row) -> list[str]:
        given, took = system.prompt(query["text"])
        if query["relevant"]:
            seconds.append(took)
        return ids(given)

    def edit(query: Row) -> list[str]:
        path = query["text"].replace("/home/dev/shop", str(system.project))
        return ids(system.tool("Edit", file_path=path, old_string="a", new_string="b")[0])

    with system.serving() as server:
        ranks: dict[str, list[float]] = {name: [] for name in ENGLISH}
        for query in asked:
            found = ids(systems.search(server, query["text"]))
            ranks[query["slice"]].append(corpus.reciprocal_rank(found, query["relevant"]))
        shares = [
            corpus.share(
                [set(ask(each)) & set(each["relevant"]) if each["relevant"] else ask(each) for each in group[::every]]
            )
            for ask, group in ((prompt, asked), (prompt, silent), (edit, paths), (edit, unrelated))
        ]
    if late := sum(took > GIVES_UP for took in seconds):
        print(
            f"{system.name} ({system.mode}): {late} of {len(seconds)} prompts ran out of time, which lowers its shares."
        )
    return [system.name, system.mode, corpus.quality(*ranks.values()), *shares, f"{median(seconds) * 1000:,.0f} ms"]


def main() -> None:
    parser = corpus.arguments(__doc__)
    parser.add_argument("--peer", choices=("both", "words", "none"), default="both", help="the peer's modes to run")
    parser.add_argument(
        "--peer-every", type=int, default=8, metavar="N", help="the peer's hooks are slow: give them one prompt in N"
    )
    options = parser.parse_args()
    notes, rows = corpus.memories(options.data, "til"), []
    WORK.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=WORK) as folder:
        ours = Ours(Path(folder), semantic=True)
        seconds = ours.load(notes)
        print(f"Imported {ours.imported['imported']:,} of {len(notes):,} notes in {seconds:.1f} s.", flush=True)
        if ours.setup["mode"] == "hybrid":
            embed_remembering(ours)
            rows.append(measure(ours, options.data, notes))
        else:
            print(f"No hybrid figures: {ours.setup['limitation']}")
        rows.append(measure(Ours(Path(folder), semantic=False), options.data, notes))
    for semantic in {"both": (True, False), "words": (False,), "none": ()}[options.peer]:
        try:
            rows.append(measure(systems.peer_with("til", notes, semantic), options.data, notes, options.peer_every))
        except systems.Missing as error:
            print(f"The peer is left out{' with vectors' * semantic}: {error}")
    corpus.show("Median hook time is that of the whole process, with the system's MCP server running", [HEADING, *rows])


if __name__ == "__main__":
    main()
