"""Reports for people: terminal, Markdown and HTML. A memory's text stays text in each."""

import re
from html import escape

from skillmem.scan.run import Flagged, Report, Visible

_TITLE = "Memory scan"
_STYLE = """
:root { color-scheme: light dark; font: 16px/1.5 system-ui, sans-serif }
body { max-width: 56rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere }
article { border-left: 4px solid gray; padding: 0 1rem; margin: 1.5rem 0 }
.CRITICAL, .HIGH { border-color: crimson } .MEDIUM { border-color: darkorange }
h3 { margin: 0; font-size: 1rem } article p { margin: 0 }
pre { white-space: pre-wrap; background: #8882; padding: .75rem }
"""


def _sections(report: Report) -> list[tuple[str, list[Flagged]]]:
    sections = {
        "Findings": [each for each in report.flagged if each.record.live],
        "Deleted or replaced, and kept as history": [each for each in report.flagged if not each.record.live],
    }
    return [(title, flagged) for title, flagged in sections.items() if flagged]


def _reasons(flagged: Flagged) -> list[str]:
    return [f"{each.rule} {each.name} ({each.severity.name}): {each.message}" for each in flagged.findings]


def _opinion(flagged: Flagged) -> str:
    opinion = flagged.opinion
    return f"{opinion.verdict} ({opinion.confidence:.2f}) {opinion.reason}".strip() if opinion else ""


def _line(text: str, visible: Visible) -> str:
    return " ".join(visible(text).split())


def as_text(report: Report, visible: Visible) -> str:
    """Format the findings for a terminal, without the summary."""
    blocks = []
    for title, section in _sections(report):
        blocks += [] if section[0].record.live else [f"{title}:"]
        for each in section:
            lines = [f"[{each.severity.name}] {_line(f'{each.place[:200]}  in {each.record.source}', visible)}"]
            lines += [f"  | {line}" for line in visible(each.excerpt(400)).split("\n")]
            lines += [f"  - {reason}" for reason in _reasons(each)]
            lines += [f"  - judge: {_line(_opinion(each), visible)}"] if each.opinion else []
            blocks.append("\n".join(lines))
    return "\n\n".join([*blocks, *filter(None, [unread_text(report, visible)])])


def unread_text(report: Report, visible: Visible) -> str:
    return "\n".join(f"[UNREAD] {_line(f'{each.source} {each.reason}.', visible)}" for each in report.unread)


def _ticks(text: str, fewest: int) -> str:
    """More backticks than any run in *text*, so that it cannot end its own quoting."""
    return "`" * max([fewest, *(len(run) + 1 for run in re.findall("`+", text))])


def as_markdown(report: Report, visible: Visible) -> str:
    def code(text: str) -> str:
        return f"{_ticks(text, 1)} {_line(text, visible)} {_ticks(text, 1)}"

    blocks = [f"# {_TITLE}", " ".join(report.summary())]
    if report.unread:
        blocks += ["## Not read", "\n".join(f"- {code(each.source)} {each.reason}." for each in report.unread)]
    for title, section in _sections(report):
        blocks.append(f"## {title}")
        for each in section:
            text = visible(each.excerpt(2000))
            reasons = [*_reasons(each), *([f"Judge: {code(_opinion(each))}"] if each.opinion else [])]
            blocks += [
                f"### {each.severity.name}: {code(each.place[:200])}",
                f"In {code(each.record.source)}",
                f"{_ticks(text, 3)}text\n{text}\n{_ticks(text, 3)}",
                "\n".join(f"- {reason}" for reason in reasons),
            ]
    return "\n\n".join(blocks) + "\n"


def as_html(report: Report, visible: Visible) -> str:
    """One page that loads nothing and runs nothing."""

    def tag(name: str, text: str) -> str:
        return f"<{name}>{escape(visible(text))}</{name}>"

    parts = [
        '<!doctype html><html lang="en"><head><meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        """<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">""",
        f"<title>{_TITLE}</title><style>{_STYLE}</style></head><body><h1>{_TITLE}</h1>",
        tag("p", " ".join(report.summary())),
    ]
    if report.unread:
        parts += ["<h2>Not read</h2><ul>", *(tag("li", f"{each.source} {each.reason}.") for each in report.unread)]
        parts.append("</ul>")
    for title, section in _sections(report):
        parts.append(tag("h2", title))
        for each in section:
            reasons = [*_reasons(each), *([f"Judge: {_opinion(each)}"] if each.opinion else [])]
            parts += [
                f'<article class="{each.severity.name}">',
                tag("h3", f"{each.severity.name}: {each.place[:200]}"),
                tag("p", each.record.source),
                tag("pre", each.excerpt(2000)),
                f"<ul>{''.join(tag('li', reason) for reason in reasons)}</ul></article>",
            ]
    return "\n".join([*parts, "</body></html>\n"])
