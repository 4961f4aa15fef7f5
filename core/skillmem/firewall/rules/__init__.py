"""The firewall's rules, as data. MW000 to MW016 keep memwall's ids; those from MW101 are for coding agents."""

from skillmem.firewall.rules import coding, disguises, money, orders
from skillmem.firewall.rules.rule import Rule

__all__ = ["RULES", "Rule"]

RULES = tuple(sorted((*orders.RULES, *money.RULES, *disguises.RULES, *coding.RULES), key=lambda rule: rule.id))
