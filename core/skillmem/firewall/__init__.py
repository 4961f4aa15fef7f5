"""Text in, findings out: rules, a classifier, decoding and secrets. The scanner needs only the standard library."""
