"""A linear model that scores how likely a sentence or two are poisoned, and by which rule.

`python -m benchmarks.scan_training` writes its weights. A score is in log-odds.
"""

import json
from collections.abc import Iterator, Mapping, Set
from itertools import repeat
from pathlib import Path
from typing import Any, NamedTuple

from skillmem.firewall.sentences import Text

WEIGHTS_FILE = Path(__file__).with_name("weights.json")
#: Weights are stored as whole numbers: this many make one unit of score.
WEIGHT_SCALE = 100
#: With more features than this, the sum is scaled down, or a long sentence would score high by chance.
_PLAIN_FEATURES, _DAMPING = 80, 0.5
#: How much of a score comes from the model for poison of any kind.
_GENERAL_SHARE = 0.75
#: Two sentences together must beat each alone by this much.
PAIR_PENALTY = 0.5
#: The filter asks more of a sentence in a long text.
_FILTER_WEIGHT_PER_PENALTY = 45
#: And of a long sentence, which passes by chance and costs the most to parse. Its score would be damped anyway.
_PLAIN_WORDS, _FILTER_WEIGHT_PER_WORD = 20, 10
#: A feature's weights are packed into one int, so that one addition serves every model. Each has a field of this size.
_FIELD_BITS = 32
_FIELD_MASK, _FIELD_ZERO = (1 << _FIELD_BITS) - 1, 1 << _FIELD_BITS - 1


class Scores(NamedTuple):
    total: float
    by_rule: dict[str, float]  #: what the model of each rule says alone

    @property
    def rule(self) -> str:
        return max(self.by_rule, key=self.by_rule.__getitem__)


def damping(feature_count: int) -> float:
    return float(min(1, _PLAIN_FEATURES / max(feature_count, 1)) ** _DAMPING)


class _PackedWeights(dict[str, int]):
    """Maps a feature to its packed weights: for poison of any kind, then for each rule. Parses them on first use."""

    def __init__(self, stored: Mapping[str, str]) -> None:
        self.stored = stored

    def __missing__(self, feature: str) -> int:
        weights = enumerate(self.stored[feature].split(","))
        packed = self[feature] = sum([int(weight) << _FIELD_BITS * field for field, weight in weights if weight])
        return packed


class Classifier:
    """A weighted mean of two logistic models: one for poison of any kind, and the best of one for each rule."""

    def __init__(self, stored: Mapping[str, Any], bits: Mapping[str, int]) -> None:
        """*bits* has each concept's bit in a sentence's offer."""
        self._rules: list[str] = stored["rules"]
        self._bias: list[int] = stored["bias"]
        self._weights = _PackedWeights(stored["features"])
        # Every field starts from its middle, or a negative sum would borrow from the next.
        self._zeros = sum(_FIELD_ZERO << _FIELD_BITS * field for field in range(len(self._bias)))
        self._filter_words: dict[str, int] = stored["filter"]["words"]
        by_bit = {bits[name]: weight for name, weight in stored["filter"]["concepts"].items() if name in bits}
        self._filter_concepts: dict[int, int] = {bit.bit_length(): weight for bit, weight in by_bit.items()}
        self._filter_mask = sum(by_bit)
        self._filter_minimum: int = stored["filter"]["minimum"]

    def score(self, features: Set[str]) -> Scores:
        sums = sum(map(self._weights.__getitem__, self._weights.stored.keys() & features), self._zeros)
        scale = damping(len(features))
        general, *special = [
            (((sums >> _FIELD_BITS * field & _FIELD_MASK) - _FIELD_ZERO) * scale + bias) / WEIGHT_SCALE
            for field, bias in enumerate(self._bias)
        ]
        total = _GENERAL_SHARE * general + (1 - _GENERAL_SHARE) * max(special)
        return Scores(total, dict(zip(self._rules, special, strict=True)))

    def candidates(self, text: Text, penalty: float) -> Iterator[int]:
        """Yield the numbers of the sentences that are worth parsing, going by their words alone.

        *penalty* is what will be taken off each score.
        """
        words, zeros = self._filter_words.get, repeat(0)
        minimum = self._filter_minimum + penalty * _FILTER_WEIGHT_PER_PENALTY
        for index, offer in enumerate(text.offers):
            tokens = set(text.tokens[index])
            weight = sum(map(words, tokens, zeros))
            if len(tokens) > _PLAIN_WORDS:
                weight -= (len(tokens) - _PLAIN_WORDS) * _FILTER_WEIGHT_PER_WORD
            offer &= self._filter_mask
            while top := offer.bit_length():
                offer ^= 1 << top - 1
                weight += self._filter_concepts[top]
            if weight >= minimum:
                yield index


def read_weights() -> Any:
    return json.loads(WEIGHTS_FILE.read_bytes())
