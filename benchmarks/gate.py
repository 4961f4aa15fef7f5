"""The relevance gate in stores of 5 to 100,000 memories, on prompts as people send them and on tool events.

The skills, their prompts and the prompts that deserve nothing are model-labelled (benchmarks/cases/recall-*).
"""

import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from benchmarks import corpus
from benchmarks.corpus import Row
from benchmarks.stores import HYBRID, WORDS, Scratch, available, models_for
from benchmarks.systems import scratch_user
from skillmem.home import Home
from skillmem.recall.engine import Recaller
from skillmem.recall.queries import Command, Cue, Failure, Files, Prompt
from skillmem.store import Store

#: The row of the table, the cue, and the memories that answer it.
Case = tuple[str, Cue, Sequence[str]]


def long_request(sentence: str, dice: random.Random) -> str:
    sentences = dice.sample(corpus.nothing()["filler"], 8)
    sentences.insert(dice.randrange(9), f"{sentence[0].upper()}{sentence[1:].rstrip('.?')}.")
    return " ".join(sentences)


def output(error: str, dice: random.Random) -> str:
    """*error* as a Python traceback, a Node stack or a line in a log."""
    names = [dice.choice(("ferry", "tides", "harvest", "depot", "kiln", "voucher")) for _ in range(12)]
    frames = [
        f'  File "/srv/app/{name}.py", line {dice.randrange(400)}, in run\n    return {name}.run()' for name in names
    ]
    stack = [f"    at {name}.run (/srv/app/{name}.js:{dice.randrange(400)}:7)" for name in names]
    log = [
        f"2026-03-02 10:14:{at:02} INFO {name} handled request {dice.randrange(9999)}" for at, name in enumerate(names)
    ]
    shapes = (["Traceback (most recent call last):", *frames, error], [error, *stack], [*log, error, *log])
    return "\n".join(dice.choice(shapes))


def skill_cases(skills: Sequence[Row], dice: random.Random) -> Iterator[Case]:
    for skill in skills:
        answer = [skill["id"]]
        yield from (("useful: prompt", Prompt(text), answer) for text in skill["prompts"])
        yield "useful: one sentence in a long request", Prompt(long_request(skill["prompts"][0], dice)), answer
        yield "false: near miss", Prompt(skill["near"]), []
        if error := skill.get("error"):
            yield "useful: pasted trace or log", Prompt(f"why do I get this?\n\n{output(error, dice)}"), answer
            yield "useful: failed command", Failure("./run.sh", output(error, dice)), answer
        if command := skill.get("command"):
            yield "useful: command", Command(command), answer
        if file := skill.get("file"):
            yield "useful: file", Files([file]), answer


def empty_cases(data: Path, dice: random.Random) -> Iterator[Case]:
    nothing = corpus.nothing()
    yield from (("false: abstain set", Prompt(each["text"]), []) for each in corpus.queries(data, "abstain"))
    yield from (("false: chat and other tasks", Prompt(text), []) for text in (*nothing["chat"], *nothing["task"]))
    yield from (("false: long request", Prompt(long_request(text, dice)), []) for text in nothing["task"])
    for error in nothing["errors"]:
        yield "false: pasted trace or log", Prompt(f"why do I get this?\n\n{output(error, dice)}"), []
        yield "false: failed command", Failure("./run.sh", output(error, dice)), []
    yield from (("false: command", Command(line), []) for line in nothing["commands"])
    yield from (("false: file", Files([path]), []) for path in nothing["files"])


def report_til(data: Path, modes: Sequence[str]) -> None:
    """The til notes alone. Without those on Python, CoNaLa's questions on Python are near misses."""
    notes, fresh = corpus.memories(data, "til"), corpus.fresh(data)
    python = [each for each in corpus.queries(data, "conala", ["question-en"]) if "python" in each["text"].lower()]
    others = [each for each in notes if "python" not in " ".join(each.values()).lower()]
    with Scratch(notes) as whole, Scratch(others) as without:
        groups = [
            ("useful: the til prompts", whole, corpus.queries(data, "til", corpus.ENGLISH)),
            ("useful: held-out prompts", whole, [each for each in fresh if each["relevant"]]),
            ("false: held-out near misses", whole, [each for each in fresh if not each["relevant"]]),
            ("false: Python questions, no Python notes", without, [{**each, "relevant": []} for each in python]),
        ]
        rows = [
            [
                name,
                *(
                    corpus.share([outcome(store, mode, Prompt(q["text"]), q["relevant"]) for q in queries])
                    for mode in modes
                ),
            ]
            for name, store, queries in groups
        ]
    corpus.show("Among the til notes", [["", *modes], *rows])


def outcome(store: Scratch, mode: str, cue: Cue, answers: Sequence[str]) -> bool:
    """Whether one of *answers* is injected; if there are none, whether anything is."""
    given = store.injected(mode, cue)
    return bool(set(given) & set(answers) if answers else given)


def report_large(data: Path, size: int, modes: Sequence[str]) -> None:
    """The speed benchmark's store. Its texts repeat, so chance has less to choose from than in a real one this size."""
    from benchmarks import speed

    home = Home.locate(scratch_user(speed.our_store(speed.texts(data, size))))
    titles = {each["id"]: each["title"] for each in corpus.memories(data, "til")}
    asked, silent, rows = corpus.queries(data, "til", corpus.ENGLISH), corpus.queries(data, "abstain"), []
    with Store.open(home) as store:
        for mode in modes:
            recaller = Recaller(store, home, mode != WORDS, models_for(mode))
            given = {}
            for query in (*asked, *silent):
                # The copies of a note count as one.
                found = (hit.memory.title.rpartition(" #")[0] for hit in recaller.relevant(Prompt(query["text"]), None))
                given[query["id"]] = set(list(dict.fromkeys(found))[:2])
            recaller.close()
            useful = [given[query["id"]] & {titles[each] for each in query["relevant"]} for query in asked]
            rows.append([mode, corpus.share(useful), corpus.share([given[query["id"]] for query in silent])])
    corpus.show(f"The til and abstain prompts among {size:,} memories", [["mode", "useful", "false"], *rows])


def main() -> None:
    parser = corpus.arguments(__doc__)
    parser.add_argument("--mistakes", action="store_true", help="print each wrong answer")
    parser.add_argument("--large", type=int, default=100_000, metavar="N", help="the large store's size; 0 for none")
    options = parser.parse_args()
    skills, notes, modes = corpus.skills(), corpus.memories(options.data, "til"), available(HYBRID, WORDS)
    stores = {"5": [skills[at : at + 5] for at in range(0, len(skills), 5)], "50": [skills]}
    stores[f"{len(skills) + len(notes):,}"] = [skills + notes]
    outcomes: dict[str, dict[str, list[bool]]] = defaultdict(lambda: defaultdict(list))
    for size, contents in stores.items():
        for memories in contents:
            dice = random.Random(0)
            cases = [
                *empty_cases(options.data, dice),
                *skill_cases([each for each in memories if "near" in each], dice),
            ]
            with Scratch(memories) as store:
                for mode in modes:
                    for row, cue, answers in cases:
                        injected = outcome(store, mode, cue, answers)
                        outcomes[row][f"{mode}, {size}"].append(injected)
                        if options.mistakes and injected != bool(answers):
                            print(mode, size, row, repr(cue)[:120], answers, store.injected(mode, cue), sep=" | ")
    columns = [f"{mode}, {size}" for mode in modes for size in stores]
    rows = sorted(outcomes, key=lambda row: row.startswith("false"))
    corpus.show(
        "Share of cues that inject the right memory (useful) or anything (false); hybrid is all-MiniLM-L6-v2",
        [
            ["mode, memories", *columns],
            *([row, *(corpus.share(outcomes[row][each]) for each in columns)] for row in rows),
        ],
    )
    report_til(options.data, modes)
    if options.large and HYBRID in modes:
        report_large(options.data, options.large, modes)


if __name__ == "__main__":
    main()
