"""Rules, decoding, secrets, store readers and the gateway. Standard library only."""
