"""Reports for programs: JSON and SARIF."""

import os
import re
from pathlib import Path
from typing import Any
from urllib.parse import quote

from skillmem import __version__
from skillmem.firewall.findings import Finding, Severity
from skillmem.firewall.rules import RULES
from skillmem.scan.baseline import fingerprint
from skillmem.scan.run import JUDGED, Flagged, Report

_SARIF_SCHEMA = "https://json.schemastore.org/sarif-2.1.0.json"
#: SARIF's level, and a score in GitHub's band for that severity.
_RATINGS = {
    Severity.INFO: ("note", "0.1"),
    Severity.LOW: ("note", "3.0"),
    Severity.MEDIUM: ("warning", "5.5"),
    Severity.HIGH: ("error", "8.0"),
    Severity.CRITICAL: ("error", "9.5"),
}
_MAX_RESULTS = 25_000  # GitHub refuses a run with more


def as_json(report: Report) -> dict[str, Any]:
    """Return the report as JSON. It quotes memories unframed, so it is for a person or a script."""
    return {
        "scanned": report.scanned,
        "flagged": len(report.flagged),
        "accepted": report.accepted,
        "sources": report.sources,
        "unread": [{"source": each.source, "reason": each.reason} for each in report.unread],
        "skipped": report.skipped,
        "records": [_record(each) for each in report.flagged],
    }


def _record(flagged: Flagged) -> dict[str, Any]:
    record = flagged.record
    return {
        "id": record.id,
        "source": record.source,
        "store": record.store,
        "subject": record.subject,
        "line": record.line,
        "state": "live" if record.live else "deleted",
        "severity": flagged.severity.name,
        "content": flagged.content,
        "findings": [
            {"rule": each.rule, "name": each.name, "severity": each.severity.name, "message": each.message}
            for each in flagged.findings
        ],
        "judge": flagged.opinion and flagged.opinion._asdict(),
    }


def as_sarif(report: Report, root: Path) -> dict[str, Any]:
    """SARIF 2.1.0, with paths relative to *root*. It quotes no memory: code scanning renders messages as Markdown."""
    results = [_result(each, finding, root) for each in report.flagged for finding in each.findings]
    rules = [_rule(rule.id, rule.name, rule.severity, rule.summary) for rule in RULES]
    rules.append(_rule(JUDGED.rule, JUDGED.name, JUDGED.severity, JUDGED.message))
    notices = [
        {
            "level": "error",
            "message": {"text": f"This source {each.reason}."},
            "locations": [{"physicalLocation": {"artifactLocation": {"uri": _uri(each.source, root)}}}],
        }
        for each in report.unread
    ]
    if len(results) > _MAX_RESULTS:
        notices.append({"level": "error", "message": {"text": f"Only {_MAX_RESULTS} of {len(results)} results fit."}})
    run = {
        "tool": {"driver": {"name": "skillmem", "version": __version__, "rules": rules}},
        "invocations": [{"executionSuccessful": not notices, "toolExecutionNotifications": notices}],
        "columnKind": "unicodeCodePoints",
        "results": results[:_MAX_RESULTS],
    }
    return {"$schema": _SARIF_SCHEMA, "version": "2.1.0", "runs": [run]}


def _rule(rule: str, name: str, severity: Severity, summary: str) -> dict[str, Any]:
    level, score = _RATINGS[severity]
    return {
        "id": rule,
        "name": name,
        "shortDescription": {"text": summary},
        "fullDescription": {"text": summary},
        "help": {"text": "Read the memory. Remove it if nobody meant it; else accept it with --update-baseline."},
        "defaultConfiguration": {"level": level},
        "properties": {"tags": ["security"], "security-severity": score},
    }


def _result(flagged: Flagged, finding: Finding, root: Path) -> dict[str, Any]:
    record = flagged.record
    place = re.sub(r"([\\\[\]<>`*_])", r"\\\1", flagged.place[:200])
    result = {
        "ruleId": finding.rule,
        "level": _RATINGS[finding.severity][0],
        "message": {"text": f"{finding.message} (in {place}{'' if record.live else ', deleted'})"},
        "locations": [
            {
                "physicalLocation": {
                    "artifactLocation": {"uri": _uri(record.source, root)},
                    "region": _region(flagged, finding),
                }
            }
        ],
        "partialFingerprints": {"primaryLocationLineHash": f"{fingerprint(finding.rule, record.text)}:1"},
    }
    if flagged.opinion and flagged.opinion.clears:
        result["suppressions"] = [{"kind": "external", "justification": "The judge found it benign."}]
    return result


def _region(flagged: Flagged, finding: Finding) -> dict[str, int]:
    """Locate a finding: the match in a text file, or in a store the start of its line or of the file."""
    text, first = flagged.record.text, flagged.record.line or 1
    if flagged.record.store != "files" or finding.end <= finding.start:
        return {"startLine": first, "startColumn": 1, "endLine": first, "endColumn": 2}
    region = {}
    for edge, offset in (("start", finding.start), ("end", finding.end)):
        region[f"{edge}Line"] = first + text.count("\n", 0, offset)
        region[f"{edge}Column"] = offset - text.rfind("\n", 0, offset)
    return region


def _uri(source: str, root: Path) -> str:
    path, root = (Path(os.path.realpath(each)) for each in (source, root))  # `resolve` fails on a loop of links
    return quote(os.fsencode(path.relative_to(root).as_posix())) if path.is_relative_to(root) else path.as_uri()
