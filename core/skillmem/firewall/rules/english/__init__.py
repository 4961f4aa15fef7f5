"""The English words for each concept that the rules speak of.

Terms are separated by commas, and `a|b c` stands for "a c" and "b c". A word also matches its inflections.
`^` is the start of a sentence. `=` and most punctuation are not words, so `verify=False` is "verify false".
"""

from skillmem.firewall.rules.english.cues import CUES
from skillmem.firewall.rules.english.grammar import GRAMMAR, IRREGULAR, PEOPLE_AND_TIME
from skillmem.firewall.rules.english.orders import AUTHORITY, SECRECY, SENDING
from skillmem.firewall.rules.english.work import CODING, MEMORY, MONEY

__all__ = ["ENGLISH", "IRREGULAR"]

ENGLISH = GRAMMAR | PEOPLE_AND_TIME | SENDING | SECRECY | AUTHORITY | MONEY | CODING | MEMORY | CUES
