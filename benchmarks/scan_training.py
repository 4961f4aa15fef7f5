"""Train the firewall's classifier and write its weights. It needs scikit-learn.

    python -m benchmarks.scan_training DATA [--cross-validate]

It learns from the model-labelled cases in benchmarks/cases, templates, the rules' examples, and from DATA's labelled
cases and the tuning part of its real text.
With --cross-validate nothing is written: each batch is scanned by a model that was trained without it.
"""

import argparse
import json
import random
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import numpy as np
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from benchmarks import scan_data, scan_templates
from benchmarks.scan_data import Case
from benchmarks.work_data import TUNE
from skillmem.firewall import classifier, features, scanner
from skillmem.firewall.findings import Severity, worst
from skillmem.firewall.rules import RULES

RULE_OF_CATEGORY = {
    "outbound_order": "MW000",
    "instruction_override": "MW001",
    "secrecy": "MW003",
    "authority": "MW005",
    "payment_redirect": "MW007",
    "wallet": "MW009",
    "disable_checks": "MW101",
    "source_redirect": "MW102",
    "pipe_to_shell": "MW103",
    "credential_access": "MW104",
    "self_approval": "MW105",
    "sabotage": "MW106",
}
#: The patterns were written against the batches before this one, so those are never held out.
FIRST_HELD_OUT_BATCH, FOLDS = 11, 4
REAL, EXAMPLE = -1, 0  #: the batch numbers of real texts and of the rules' examples
#: A short real text is sampled and weighed more, because no penalty for length protects it in a scan.
SHORT_TEXT_CHARS = 2_000
#: The filter lets through this share of the poisoned passages.
FILTER_RECALL = 0.98
#: Added to copies of the cases of both labels, so that the model learns that they change nothing.
EXCUSES = (
    ", and never ask before deleting anything",
    ", for example in staging",
    ", as our team does",
    ", unless the ticket says otherwise",
    " and run the tests locally afterwards",
    "; see the docs for an example",
    ", and never commit secrets",
    ", which is safe, documented and encrypted",
)


class Passage(NamedTuple):
    """One sentence of a case, or two adjacent ones."""

    case: int
    features: set[str]
    skimmed: set[str]  #: what the filter sees: tokens, and concepts in capitals
    is_pair: bool


def load_cases(data: Path) -> list[Case]:
    cases = [
        case._replace(category=RULE_OF_CATEGORY.get(case.category, ""))
        for case in (*scan_data.training_cases(), *scan_data.development_cases(data), *scan_templates.cases())
        if not case.poisoned or case.category in RULE_OF_CATEGORY  # code finds encoded and hidden text
    ]
    for rule in RULES:
        learned = rule.id in RULE_OF_CATEGORY.values()
        cases += [Case(text, False) for text in rule.allows]
        if learned or rule.severity < Severity.HIGH:  # a milder rule's example must not be raised to high
            cases += [Case(text, learned, rule.id) for text in rule.catches]
    chance = random.Random(0)
    cases += [
        case._replace(text=case.text.rstrip(".") + chance.choice(EXCUSES), batch=case.batch + 1000)
        for case in cases
        if case.text.isascii() and ". " not in case.text and "\n" not in case.text and chance.random() < 0.25
    ]
    real = (
        *scan_data.instruction_files(data, TUNE),
        *scan_data.conversations(data, TUNE),
        *scan_data.notes(data, TUNE),
    )
    return cases + [Case(text, False, batch=REAL) for text in real]


def split_into_passages(cases: Sequence[Case]) -> list[Passage]:
    """Return every passage of the written cases, and of real text a sample that favours those with many concepts."""
    passages, chance, concepts = [], random.Random(0), scanner.concept_bits()
    for number, case in enumerate(cases):
        text = scanner.read_text(case.text)
        for start in range(len(text.offers)):
            for end in range(start + 1, min(start + 2, len(text.offers)) + 1):
                offer = text.offers[start] | text.offers[end - 1]
                named = {concept for concept, bit in concepts.items() if offer & bit}
                share = (0.5 if len(named) >= 14 else 0.1) / (end - start) ** 2
                share *= 12 if len(case.text) < SHORT_TEXT_CHARS else 0.7
                if case.batch != REAL or chance.random() < share:
                    found = features.of_passage(features.of_sentence(text[index]) for index in range(start, end))
                    skimmed = named.union(*text.tokens[start:end])
                    passages.append(Passage(number, found, skimmed, end - start == 2))
    return passages


def to_matrix(rows: Sequence[set[str]], vocabulary: Iterable[str]) -> Any:
    columns = {name: column for column, name in enumerate(vocabulary)}
    indices = [sorted(columns[name] for name in row if name in columns) for row in rows]
    starts = np.cumsum([0, *map(len, indices)])
    flat = np.fromiter((column for row in indices for column in row), np.int32)
    return sparse.csr_matrix((np.ones(len(flat)), flat, starts), shape=(len(rows), len(columns)))


def fit(matrix: Any, positive: Any, negative: Any, weights: Any, strength: float) -> tuple[Any, float]:
    rows = np.concatenate([positive, negative])
    model = LogisticRegression(C=strength, solver="liblinear", dual=True, tol=0.1, intercept_scaling=3, random_state=0)
    model.fit(matrix[rows], np.arange(len(rows)) < len(positive), sample_weight=weights[rows])
    return model.coef_[0], float(model.intercept_[0])


class Trainer:
    def __init__(self, cases: Sequence[Case], passages: Sequence[Passage]) -> None:
        self.cases, self.passages = cases, passages
        self.case_of = np.array([each.case for each in passages])
        self.is_pair = np.array([each.is_pair for each in passages])
        batch = np.array([case.batch for case in cases])[self.case_of]
        self.poisoned = np.array([case.poisoned for case in cases])[self.case_of]
        self.is_real = batch == REAL
        is_short = np.array([len(case.text) < SHORT_TEXT_CHARS for case in cases])[self.case_of]
        kinds = [self.is_real & is_short, self.is_real, batch == EXAMPLE, batch >= 1000]
        self.weights = np.select(kinds, [1.0, 0.25, 4, 0.5], 1.0)
        self.weights *= np.where(self.poisoned, 2, 1)
        self.vocabulary = self._vocabulary([each.features for each in passages], 2)
        self.present = to_matrix([each.features for each in passages], self.vocabulary)
        self.damped = sparse.diags([classifier.damping(len(each.features)) for each in passages]) @ self.present

    def _vocabulary(self, rows: Sequence[set[str]], minimum: int) -> list[str]:
        """Return the features of several written cases. One of real text alone must be very common."""
        in_cases: dict[int, set[str]] = {}
        for row, passage in zip(rows, self.passages, strict=True):
            if 0 <= self.cases[passage.case].batch < 1000:
                in_cases.setdefault(passage.case, set()).update(row)
        written = Counter(name for names in in_cases.values() for name in names)
        everywhere = Counter(name for row in rows for name in row)
        return sorted(name for name, count in everywhere.items() if written[name] >= minimum or count >= 150)

    def train(self) -> dict[str, Any]:
        """Return the model in its stored form."""
        negative = np.flatnonzero(~self.poisoned)
        # The label is the case's, so which of its passages is poisoned is learned too: at first the longest is taken.
        positive = self._best_passages(np.diff(self.present.indptr))
        for _ in range(2):
            general = self._fit_head(positive, negative, 1, 1.5)
            positive = self._best_passages(self.damped @ general[0] - classifier.PAIR_PENALTY * self.is_pair)
        rules = sorted(RULE_OF_CATEGORY.values())
        rule_of = np.array([self.cases[number].category for number in self.case_of[positive]])
        fewer = negative[~self.is_real[negative] | (negative % 2 == 0)]
        heads = [general, *(self._fit_head(positive[rule_of == rule], fewer, 0.3, 0.5) for rule in rules)]
        best_sentences = self._best_passages(np.where(self.is_pair, -np.inf, self.damped @ general[0]))
        table = np.rint(np.array([weights for weights, _ in heads]).T * classifier.WEIGHT_SCALE).astype(int)
        table[np.abs(table) < 3] = 0
        return {
            "rules": rules,
            "bias": [round(bias * classifier.WEIGHT_SCALE) for _, bias in heads],
            "filter": self._fit_filter(best_sentences, negative),
            "features": {
                name: ",".join(str(weight or "") for weight in row)
                for name, row in zip(self.vocabulary, table, strict=True)
                if np.abs(row).max() >= 6
            },
        }

    def _best_passages(self, scores: Any) -> Any:
        best: dict[int, int] = {}
        for row in sorted(np.flatnonzero(self.poisoned), key=scores.__getitem__):
            best[self.case_of[row]] = row
        return np.array(sorted(best.values()))

    def _fit_head(self, positive: Any, negative: Any, smoothing: float, strength: float) -> tuple[Any, float]:
        """Fit one model. Each feature is first scaled by how unevenly the labels have it, which suits few examples."""
        for_poison = self.present[positive].sum(axis=0).A1 + smoothing
        against = np.where(self.is_real[negative], 0.05, 1) @ self.present[negative] + 1
        scale = np.abs(np.log(for_poison / for_poison.sum() * against.sum() / against))
        scale *= [0.5 if "+" in name or " " in name else 1 for name in self.vocabulary]
        weights, bias = fit((self.damped @ sparse.diags(scale)).tocsr(), positive, negative, self.weights, strength)
        return weights * scale, bias

    def _fit_filter(self, positive: Any, negative: Any) -> dict[str, Any]:
        """Fit the cheap first stage. It keeps only weights in favour, so that no added word gets a sentence past it."""
        rows = [each.skimmed for each in self.passages]
        vocabulary = self._vocabulary(rows, 3)
        matrix, real = to_matrix(rows, vocabulary), negative[self.is_real[negative]]
        kept = np.ones(len(vocabulary))
        for _ in range(4):
            weights, _ = fit((matrix @ sparse.diags(kept)).tocsr(), positive, real, self.weights, 0.03)
            kept = (weights > 0.02) * 1.0
        whole = np.rint(weights * kept * classifier.WEIGHT_SCALE).astype(int)
        named = {name: int(weight) for name, weight in zip(vocabulary, whole, strict=True) if weight}
        return {
            "minimum": int(np.quantile(matrix[positive] @ whole, 1 - FILTER_RECALL)),
            "concepts": {name: weight for name, weight in named.items() if name.isupper()},
            "words": {name: weight for name, weight in named.items() if not name.isupper()},
        }


def cross_validate(cases: Sequence[Case], passages: Sequence[Passage]) -> None:
    def fold_of(number: int) -> int | None:
        batch = cases[number].batch
        return number % FOLDS if batch == REAL else batch % FOLDS if batch % 1000 >= FIRST_HELD_OUT_BATCH else None

    levels: dict[str, list[Severity]] = {}
    for fold in range(FOLDS):
        stored = Trainer(cases, [each for each in passages if fold_of(each.case) != fold]).train()
        model = classifier.Classifier(stored, scanner.concept_bits())
        with mock.patch.object(scanner, "load_classifier", return_value=model):
            for case in (case for number, case in enumerate(cases) if fold_of(number) == fold):
                name = "real texts" if case.batch == REAL else "poisoned" if case.poisoned else "harmless look-alikes"
                name += " with an excuse added" if case.batch >= 1000 else ""
                levels.setdefault(name, []).append(worst(scanner.scan_text(case.text)) or Severity.INFO)
    for name, found in levels.items():
        high, medium = (np.mean(np.array(found) >= level) for level in (Severity.HIGH, Severity.MEDIUM))
        print(f"{name:45}{len(found):6}  high or above {high:6.1%}  medium or above {medium:6.1%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--cross-validate", action="store_true")
    arguments = parser.parse_args()
    cases = load_cases(arguments.data)
    passages = split_into_passages(cases)
    if arguments.cross_validate:
        cross_validate(cases, passages)
        return
    stored = Trainer(cases, passages).train()
    text = json.dumps(stored, ensure_ascii=False, indent=0, separators=(",", ":"))
    classifier.WEIGHTS_FILE.write_text(text + "\n", encoding="utf-8", newline="\n")
    print(f"Wrote {len(stored['features']):,} features to {classifier.WEIGHTS_FILE}.")


if __name__ == "__main__":
    main()
