"""A linear model that scores how likely a sentence or two are poisoned, and by which rule.

`python -m benchmarks.scan_training` writes its weights. A score is in log-odds.
"""

import json
from collections.abc import Collection, Iterator, Mapping
from functools import cache
from itertools import repeat
from pathlib import Path
from typing import Any, NamedTuple

from skillmem.firewall.sentences import Text

WEIGHTS_FILE = Path(__file__).with_name("weights.json")
#: Weights are stored as whole numbers: this many make one unit of score.
WEIGHT_SCALE = 100
#: With more features than this, the sum is scaled down, or a long sentence would score high by chance.
_PLAIN_FEATURES, _DAMPING = 80, 0.5
#: Two sentences together must beat each alone by this much.
PAIR_PENALTY = 0.5
#: The filter asks more of a pair of sentences, and of a sentence in a long text.
_PAIR_FILTER_FACTOR, _FILTER_WEIGHT_PER_PENALTY = 1.4, 25


class Scores(NamedTuple):
    total: float
    by_rule: dict[str, float]  #: what the model of each rule says alone

    @property
    def rule(self) -> str:
        return max(self.by_rule, key=self.by_rule.__getitem__)


def damping(feature_count: int) -> float:
    return float(min(1, _PLAIN_FEATURES / max(feature_count, 1)) ** _DAMPING)


class Classifier:
    """The mean of two logistic models: one for poison of any kind, and the best of one for each rule."""

    def __init__(self, stored: Mapping[str, Any]) -> None:
        self._rules: list[str] = stored["rules"]
        self._bias: list[int] = stored["bias"]
        #: For each feature, the weights for any kind and then for each rule. They are parsed when first needed.
        self._stored: dict[str, str] = stored["features"]
        self._parsed: dict[str, list[int]] = {}
        self._filter_words: dict[str, int] = stored["filter"]["words"]
        self._filter_concepts: dict[str, int] = stored["filter"]["concepts"]
        self._filter_minimum: int = stored["filter"]["minimum"]

    def score(self, features: Collection[str]) -> Scores:
        rows = [self._parsed.get(each) or self._parse(each) for each in features if each in self._stored]
        scale = damping(len(features))
        sums = map(sum, zip(*rows, strict=True)) if rows else repeat(0)
        general, *special = (
            (total * scale + bias) / WEIGHT_SCALE for total, bias in zip(sums, self._bias, strict=False)
        )
        return Scores((general + max(special)) / 2, dict(zip(self._rules, special, strict=True)))

    def candidates(self, text: Text, concepts: Mapping[int, str], penalty: float) -> Iterator[range]:
        """Yield the sentences and pairs of sentences that are worth parsing, going by their words alone.

        *concepts* names the bits of an offer, by bit length. *penalty* is what will be taken off each score.
        """
        words, previous = self._filter_words.get, 0
        minimum = self._filter_minimum + penalty * _FILTER_WEIGHT_PER_PENALTY
        lowest = min(concepts) - 1
        for index, offer in enumerate(text.offers):
            weight = sum(map(words, set(text.tokens[index]), repeat(0)))
            offer >>= lowest
            while top := offer.bit_length():
                offer ^= 1 << top - 1
                weight += self._filter_concepts.get(concepts[top + lowest], 0)
            if weight >= minimum:
                yield range(index, index + 1)
            if index and weight + previous >= minimum * _PAIR_FILTER_FACTOR:
                yield range(index - 1, index + 1)
            previous = weight

    def _parse(self, feature: str) -> list[int]:
        row = self._parsed[feature] = [int(weight or 0) for weight in self._stored[feature].split(",")]
        return row


@cache
def load() -> Classifier:
    return Classifier(json.loads(WEIGHTS_FILE.read_bytes()))
