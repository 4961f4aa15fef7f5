"""Fit and cross-validate the relevance gate, for hybrid recall and for words alone.

python -m benchmarks.gate NOTES --work WORK FOLDER

FOLDER is one that `benchmarks.work_data` has backfilled. The weights are fitted on the rows that are not marked
"unseen", and printed for `recall/gate.py`. Each such row is scored by weights that were fitted without its fold.
The skills, their prompts and the prompts that deserve nothing are model-labelled (benchmarks/cases/recall-*).
"""

import random
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks import corpus, work_data
from benchmarks.corpus import Row
from benchmarks.stores import HYBRID, WORDS, Scratch, available, models_for
from skillmem.home import Home
from skillmem.memory import RECAP
from skillmem.recall import gate, inject
from skillmem.recall.engine import Recaller
from skillmem.recall.queries import Failure, Prompt
from skillmem.recall.vector_updates import embed_pending
from skillmem.store.memories import Selection
from skillmem.workspace import Workspace

UNSEEN = " (unseen)"
_FOLDS = 5
_RIDGE = 0.02
#: Most real prompts and errors have nothing to do with any memory, so each such case counts this many times.
_IDLE, _IDLE_WEIGHT = ("nothing: abstain", "nothing: chat", "nothing: failed", "nothing: pasted"), 5
#: The row of the table, the cue, and the memories that answer it.
Case = tuple[str, Prompt | Failure, Sequence[str]]
Weights = dict[str, dict[str, float]]


class Sample(NamedTuple):
    """A cue with its candidates."""

    row: str
    text: str
    fold: int
    answerable: bool
    judgements: list[gate.Judgement]
    right: list[bool]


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
        yield from (("skill: prompt", Prompt(text), answer) for text in skill["prompts"])
        yield "skill: terse prompt", Prompt(skill["terse"]), answer
        yield "skill: one sentence in a long request", Prompt(long_request(skill["prompts"][0], dice)), answer
        yield "nothing: near miss of a skill", Prompt(skill["near"]), []
        if error := skill.get("error"):
            yield "skill: pasted trace or log", Prompt(f"why do I get this?\n\n{output(error, dice)}"), answer
            yield "skill: failed command", Failure("./run.sh", output(error, dice)), answer


def empty_cases(data: Path, dice: random.Random) -> Iterator[Case]:
    nothing = corpus.nothing()
    yield from (("nothing: abstain set", Prompt(each["text"]), []) for each in corpus.queries(data, "abstain"))
    yield from (("nothing: chat and other tasks", Prompt(text), []) for text in (*nothing["chat"], *nothing["task"]))
    yield from (("nothing: long request", Prompt(long_request(text, dice)), []) for text in nothing["task"])
    for error in nothing["errors"]:
        yield "nothing: pasted trace or log", Prompt(f"why do I get this?\n\n{output(error, dice)}"), []
        yield "nothing: failed command", Failure("./run.sh", output(error, dice)), []


def note_cases(data: Path) -> Iterator[Case]:
    for query in corpus.queries(data, "til", corpus.ENGLISH):
        yield "note: prompt", Prompt(query["text"]), query["relevant"]
    for query in corpus.queries(data, "abstain"):
        yield "nothing: abstain set", Prompt(query["text"]), []
    for query in corpus.fresh(data):
        row = "note: prompt" if query["relevant"] else "nothing: near miss of a note"
        yield row + UNSEEN, Prompt(query["text"]), query["relevant"]


def sample(case: Case, judge: Callable[..., list[gate.Judgement]], name: Callable[[int], str], size: str) -> Sample:
    row, cue, answers = case
    text, judgements = cue[-1], judge(cue)
    # All the cues of one memory are in one fold.
    fold = zlib.crc32((answers[0] if answers else text).encode()) % _FOLDS
    right = [name(each.match.memory_id) in answers for each in judgements]
    return Sample(f"{row}, {size}", text, fold, bool(answers), judgements, right)


def note_samples(data: Path, mode: str) -> Iterator[Sample]:
    skills, notes, dice = corpus.skills(), corpus.memories(data, "til"), random.Random(0)
    empty, stores = list(empty_cases(data, dice)), []
    for size in (1, 5, 10, 25):
        for start in range(0, len(skills), size):
            part = skills[start : start + size]
            stores.append(
                (part, f"{size:2} skills", [*empty[start // size :: len(skills) // size], *skill_cases(part, dice)])
            )
    stores.append((notes, "til", list(note_cases(data))))
    # Without the notes on Python, CoNaLa's questions on Python are near misses.
    python = [each for each in corpus.queries(data, "conala", ["question-en"]) if "python" in each["text"].lower()]
    others = [each for each in notes if "python" not in " ".join(each.values()).lower()]
    stores.append((others, "til", [("nothing: Python question", Prompt(each["text"]), []) for each in python]))
    for memories, label, cases in stores:
        ids = {number: each["id"] for number, each in enumerate(memories, 1)}
        with Scratch(memories) as store:
            judge = partial(store.recaller(mode).judge, scopes=None)
            yield from (sample(case, judge, ids.__getitem__, label) for case in cases)


def work_samples(notes: Path, data: Path, scratch: work_data.Scratch, mode: str) -> Iterator[Sample]:
    names = {each.id: each.name for each in work_data.load_conversations(data, work_data.SWE)}
    with Workspace.open(Home.locate(scratch.env), scratch.env, None, for_agent=False) as workspace:
        store = workspace.store
        if mode != WORDS:
            embed_pending(store, models_for(mode))

        @cache
        def name(memory_id: int) -> str:
            source = store.memories.many([memory_id])[0].provenance
            return names.get(source.conversation, "") if source.source == RECAP else ""

        with closing(Recaller(store, store.home, mode != WORDS, models_for(mode))) as recaller:
            dice, idle = random.Random(0), list(empty_cases(notes, random.Random(0)))
            for task in work_data.load_tasks(data):
                scopes = Workspace(store, workspace.settings, scratch.repository(task.project), for_agent=True).scopes()
                row = ("task: linked" if task.relevant else "task: unlinked") + UNSEEN * (task.split != work_data.TUNE)
                cases: list[Case] = [(row, Prompt(task.text), task.relevant), *dice.sample(idle, 2)]
                cases.append(
                    (
                        row.replace("task:", "task's title:"),
                        Prompt(task.text.strip().split("\n")[0][:200]),
                        task.relevant,
                    )
                )
                # A young project: one to three recaps, the right one among them.
                recaps = [each.id for each in store.memories.select(Selection(scopes, source=RECAP))]
                dice.shuffle(recaps)
                few = sorted(recaps, key=lambda each: name(each) not in task.relevant)[: dice.randint(1, 3)]
                for case in cases:
                    yield sample(case, partial(recaller.judge, scopes=scopes), name, "swe")
                    yield sample(case, partial(recaller.judge, scopes=scopes, only=few), name, "few recaps")


def fit(samples: Iterable[Sample]) -> Weights:
    """Fit each of the gate's models by Newton's method."""
    rows = defaultdict(list)
    for each in samples:
        for judgement, right in zip(each.judgements, each.right, strict=True) if UNSEEN not in each.row else ():
            importance = _IDLE_WEIGHT if each.row.startswith(_IDLE) else 1
            rows[judgement.model].append(
                [right, importance, *(judgement.features[name] for name in gate.WEIGHTS[judgement.model])]
            )
    fitted = dict(gate.WEIGHTS)
    for model, table in rows.items():
        values = np.array(table, float)
        y, times, x = values[:, 0], values[:, 1], values[:, 2:]
        weights = np.zeros(x.shape[1])
        for _ in range(20):
            p = 1 / (1 + np.exp(-x @ weights))
            curvature = (x.T * (times * p * (1 - p))) @ x + _RIDGE * np.eye(len(weights))
            weights += np.linalg.solve(curvature, x.T @ (times * (y - p)) - _RIDGE * weights)
        fitted[model] = dict(zip(gate.WEIGHTS[model], weights.round(1).tolist(), strict=True))
    return fitted


def outcome(each: Sample, weights: Weights) -> tuple[bool, bool]:
    """Whether the answer is named and whether its text is given. With no answer: whether anything is."""
    chances = {}
    for judgement, right in zip(each.judgements, each.right, strict=True):
        scored = gate.estimate(judgement, weights[judgement.model]), right
        chances[judgement.match.memory_id] = max(chances.get(judgement.match.memory_id, scored), scored)
    best = sorted(chances.values(), reverse=True)[: inject.MAX_NAMED]
    top = max((chance for chance, right in best if right or not each.answerable), default=0)
    return top >= gate.POINTER, top >= gate.TEXT


def report(by_mode: dict[str, list[Sample]], *, mistakes: bool = False) -> Weights:
    samples = [each for group in by_mode.values() for each in group]
    weights = fit(samples)
    without = [fit(each for each in samples if each.fold != fold) for fold in range(_FOLDS)]
    outcomes = defaultdict(lambda: defaultdict(list))
    for mode, group in by_mode.items():
        for each in group:
            result = outcome(each, weights if UNSEEN in each.row else without[each.fold])
            outcomes[each.row][mode].append(result)
            if mistakes and result[0] != each.answerable and UNSEEN not in each.row:
                print(mode, each.row, repr(each.text[:120]), sep=" | ")
    rows = [
        [row, *(corpus.share(column) for mode in by_mode for column in zip(*outcomes[row][mode], strict=True))]
        for row in sorted(outcomes)
    ]
    heading = ["cue, store", *(f"{mode}: {tier}" for mode in by_mode for tier in ("named", "text"))]
    corpus.show("How often the answer is given; with no answer, how often anything is", [heading, *rows])
    print("\nFitted weights:", *(f"{model}: {each}" for model, each in weights.items()), sep="\n")
    return weights


def main() -> None:
    parser = corpus.arguments(__doc__)
    parser.add_argument("--work", nargs=2, metavar=("WORK", "FOLDER"), help="real conversations, and their store")
    parser.add_argument("--mistakes", action="store_true", help="print each wrong answer")
    options = parser.parse_args()
    by_mode = {}
    for mode in available(HYBRID, WORDS):
        by_mode[mode] = samples = list(note_samples(options.data, mode))
        if options.work:
            data, folder = options.work
            samples += work_samples(
                options.data, work_data.data_folder(data), work_data.Scratch(Path(folder).absolute()), mode
            )
    report(by_mode, mistakes=options.mistakes)


if __name__ == "__main__":
    main()
