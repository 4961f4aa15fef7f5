"""A text file. It has no keys, so it is changed as a whole."""

from typing import Any

from skillmem.agents.config.document import ConfigDocument, Keys


class TextDocument(ConfigDocument):
    """Its one value is the text itself, under the key `text`."""

    def _parse(self, text: str) -> dict[str, Any]:
        return {"text": text}

    def set(self, keys: Keys, value: Any) -> None:
        self._update(value)

    def insert(self, keys: Keys, index: int, value: Any) -> None:
        self._update(self.text[:index] + value + self.text[index:])

    def delete(self, keys: Keys) -> None:
        self._update("")
