"""Decode a side file's text. A stray byte or another encoding must not hide it from the scrubber or the scanner."""

import codecs
import re

_UTF_16 = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}
#: About a tenth of the bytes of an image or an archive are among these, and hardly any of a text.
_CONTROLS = bytes([*range(8), *range(14, 27), *range(28, 32)])


def encoding_of(data: bytes) -> str | None:
    """An encoding that reads *data* and writes it back as it was. None for a binary file, which is never changed."""
    for encoding in (_UTF_16.get(data[:2], "utf-8"), "latin-1"):
        try:
            plain = data.decode(encoding).encode()
        except UnicodeError:
            continue
        controls = len(plain) - len(plain.translate(None, _CONTROLS))
        whole = encoding == "utf-8" and b"\0" not in data
        return encoding if whole or controls <= 2 + len(plain) // 50 else None
    return None


def as_text(data: bytes) -> str | None:
    """A side file's text, or None if it is binary."""
    encoding = encoding_of(data)
    return data.decode("utf-8" if encoding == "latin-1" else encoding, "replace") if encoding else None


def scanned(data: bytes) -> str:
    """What the firewall reads. Of a binary file that is the ASCII prose: the rest would pass for disguised text."""
    if (text := as_text(data)) is not None:
        return text
    runs = (run.decode() for run in re.findall(rb"[\t\n -~]{16,}", data))
    return "\n\n".join(run for run in runs if re.search(r"\b[a-z]{2,20} [a-z]{2,20} [a-z]{2,20}\b", run, re.IGNORECASE))
