"""Ranking on all three data sets, in each mode, beside the peer."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial

from benchmarks import corpus, systems
from benchmarks.corpus import ENGLISH, RUSSIAN, Row
from benchmarks.stores import HYBRID, MULTILINGUAL, WORDS, Scratch, available

LABELS = {
    WORDS: "skillmem, words",
    HYBRID: "skillmem, with the English model",
    MULTILINGUAL: "skillmem, with the multilingual model",
}


def ask_peer(server: systems.Server, memories: Sequence[Row], text: str) -> list[str]:
    return [memories[number]["id"] for number in systems.search(server, text)]


def main() -> None:
    parser = corpus.arguments(__doc__)
    parser.add_argument("--peer", choices=("both", "words", "none"), default="both", help="the peer's modes to run")
    options = parser.parse_args()
    ranks: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))

    def measure(label: str, name: str, search: Callable[[str], list[str]]) -> None:
        fresh = [each for each in corpus.fresh(options.data) if each["relevant"]] if name == "til" else []
        for query in (*corpus.queries(options.data, name, (*ENGLISH, *RUSSIAN)), *fresh):
            ranks[label][query["slice"]].append(corpus.reciprocal_rank(search(query["text"]), query["relevant"]))

    for name in corpus.SETS:
        memories = corpus.memories(options.data, name)
        with Scratch(memories) as store:
            for mode in available(*LABELS):
                measure(LABELS[mode], name, partial(store.search, mode))
        for semantic in {"both": (False, True), "words": (False,), "none": ()}[options.peer]:
            peer = systems.peer_with(name, memories, semantic)
            with peer.serving() as server:
                measure(f"peer, {peer.mode}", name, partial(ask_peer, server, memories))
    for title, slices in (("English", ENGLISH), ("Russian and cross-language", RUSSIAN), ("Held out", ["fresh"])):
        rows = [
            [
                label,
                corpus.quality(*(found[each] for each in slices)),
                *(corpus.quality(found[each]) for each in slices),
            ]
            for label, found in ranks.items()
        ]
        corpus.show(f"{title}: hit@5 / MRR", [["system", "mean", *slices], *rows])


if __name__ == "__main__":
    main()
