"""Retrieval on a LongMemEval file that you supply. Each question gets a store of its own haystack.

oracle: the peer's protocol. A memory is one turn; a hit is a turn marked `has_answer` in the top five.
s:      a memory is one session; a hit is one of `answer_session_ids` in the top five.
Questions with nothing to find are skipped, so neither protocol tests staying silent.
"""

import argparse
import json
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from benchmarks import corpus, systems
from benchmarks.corpus import WORK, Row
from benchmarks.stores import HYBRID, WORDS, Scratch, available


def haystack(question: Row, protocol: str) -> tuple[list[Row], set[str]]:
    """The memories, and the ids of those that answer. No title tells of an id: those of answers start `answer_`."""
    sessions = list(zip(question["haystack_session_ids"], question["haystack_sessions"], strict=True))
    if protocol == "oracle":
        turns = [turn for _, session in sessions for turn in session if turn["content"].strip()]
        memories = [{"id": str(n), "title": turn["role"], "body": turn["content"]} for n, turn in enumerate(turns)]
        return memories, {str(n) for n, turn in enumerate(turns) if turn.get("has_answer")}
    memories = [
        {
            "id": name,
            "title": "conversation",
            "body": "\n\n".join(f"{each['role']}: {each['content']}" for each in session),
        }
        for name, session in sessions
        if session
    ]
    answers = () if question["question_id"].endswith("_abs") else question["answer_session_ids"]
    return memories, {each["id"] for each in memories}.intersection(answers)


def ask_peer(memories: Sequence[Row], text: str, semantic: bool) -> list[str]:
    with tempfile.TemporaryDirectory(dir=WORK) as folder:
        peer = systems.Peer(Path(folder), semantic)
        peer.load(memories)
        if semantic:
            peer.embed()
        with peer.serving() as server:
            return [memories[number]["id"] for number in systems.search(server, text)]


def evaluate(
    questions: Sequence[Row], protocol: str, modes: Sequence[str], peer: bool = False
) -> dict[str, dict[str, list[float]]]:
    """Reciprocal ranks, by system and by type of question."""
    ranks: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for question in questions:
        memories, answers = haystack(question, protocol)
        if not answers:
            continue
        with Scratch(memories) as store:
            found = {f"skillmem, {mode}": store.search(mode, question["question"]) for mode in modes}
        if peer:
            found |= {f"peer, {mode}": ask_peer(memories, question["question"], mode != WORDS) for mode in modes}
        for system, ids in found.items():
            for group in ("all", question["question_type"]):
                ranks[system][group].append(corpus.reciprocal_rank(ids, answers))
    return ranks


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("file", type=Path, help="longmemeval_oracle.json or longmemeval_s.json")
    parser.add_argument("--protocol", choices=("oracle", "s"), default="oracle")
    parser.add_argument("--limit", type=int, metavar="N", help="the first N questions")
    parser.add_argument("--words", action="store_true", help="use no model")
    parser.add_argument("--no-peer", action="store_true")
    options = parser.parse_args(argv)
    try:
        questions = json.loads(options.file.read_text("utf-8-sig"))[: options.limit]
        answerable = sum(bool(haystack(each, options.protocol)[1]) for each in questions)
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        parser.error(f"{options.file} is not a LongMemEval file: {error!r}")
    modes = [WORDS] if options.words else available(HYBRID, WORDS)
    ranks = evaluate(questions, options.protocol, modes, not options.no_peer)
    rows = [
        [system, group, len(found), corpus.quality(found)]
        for system, groups in ranks.items()
        for group, found in groups.items()
    ]
    title = f"Protocol {options.protocol}: {answerable} questions, {len(questions) - answerable} skipped"
    corpus.show(title, [["system", "type", "questions", "hit@5 / MRR"], *rows])


if __name__ == "__main__":
    main()
