"""Turn the bytes of a user's file into text."""

#: What editors save on the systems that we support, in the languages that we support.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252", "cp1251")


def encoding_of(data: bytes) -> str:
    """The codec that *data* was saved with."""
    import chardet  # slow to import, and most runs read no such file

    return chardet.detect(data, max_bytes=len(data) + 1, include_encodings=_ENCODINGS)["encoding"] or "utf-8"


def decode(data: bytes, errors: str = "strict") -> str:
    """*data* as text, without a byte order mark. Raises UnicodeDecodeError if it is not text and *errors* is strict."""
    return data.decode(encoding_of(data), errors)


def replace_surrogates(text: str) -> str:
    """Replace each lone surrogate with `?`. JSON and file names can hold one; SQLite and UTF-8 cannot."""
    return text.encode("utf-8", "replace").decode()
