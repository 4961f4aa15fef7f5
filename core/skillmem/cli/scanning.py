"""`scan`, for both executables."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import click

from skillmem import __version__
from skillmem.cli.context import CliContext
from skillmem.cli.firewall import judge_for, model_option
from skillmem.cli.options import Location
from skillmem.cli.output import counted, print_json
from skillmem.errors import BadInput, Refused
from skillmem.firewall.findings import Severity
from skillmem.firewall.policy import LEVELS
from skillmem.scan import baseline, data_reports, own_store, readers, text_reports
from skillmem.scan.readers import Record, SkippedFile, Unread
from skillmem.scan.run import Report, survey
from skillmem.trust.escaping import visible
from skillmem.trust.frame import frame, safe_slug

_Function = TypeVar("_Function", bound=Callable[..., Any])
OUTPUT = Location(dir_okay=False)


def options(function: _Function) -> _Function:
    """Those that both executables have. Each fills the field of `Scan` that has its name."""
    level = click.Choice(LEVELS, case_sensitive=False)
    kinds = click.Choice(list(readers.FORMATS))
    for option in reversed(
        (
            click.option("--fail-on", type=level, default="high", show_default=True, help="Exit 1 from this severity."),
            click.option("--format", "kind", type=kinds, default="auto", help="What the named files are."),
            click.option("--sarif", type=OUTPUT, help="Also write a SARIF 2.1.0 report."),
            click.option("--markdown", type=OUTPUT, help="Also write a Markdown report."),
            click.option("--html", type=OUTPUT, help="Also write an HTML report."),
            click.option("--baseline", type=OUTPUT, help="Leave out the findings that this file accepts."),
            click.option("--update-baseline", is_flag=True, help="Write all of today's findings to the baseline."),
            click.option("--judge", is_flag=True, help="Ask a model with no tools about each flagged text."),
            click.option("--judge-all", is_flag=True, help="Ask it about every text."),
            model_option,
            click.option("-q", "--quiet", is_flag=True, help="Print only the summary, and what was not read."),
        )
    ):
        function = option(function)
    return function


@dataclass(frozen=True, kw_only=True)
class Scan:
    """One run of the command, with its options."""

    cli: CliContext
    paths: Sequence[Path]
    fail_on: str
    kind: str
    sarif: Path | None
    markdown: Path | None
    html: Path | None
    baseline: Path | None
    update_baseline: bool
    judge: bool
    judge_all: bool
    model: str | None
    quiet: bool
    as_json: bool = False
    json_file: Path | None = None
    store: bool = False
    hold: bool = False

    @property
    def _outputs(self) -> list[Path]:
        return [path for path in (self.sarif, self.markdown, self.html, self.json_file, self.baseline) if path]

    def run(self) -> None:
        """Scan, report, and exit with the status that the report gives."""
        if self.update_baseline and not self.baseline:
            raise click.UsageError("--update-baseline needs --baseline FILE.")
        if any(readers.is_one_of(path, [*self.paths, self.cli.home.store]) for path in self._outputs):
            raise BadInput("A report would overwrite a file that is to be scanned. Give it another name.")
        accepted = baseline.load(self.baseline) if self.baseline else frozenset()
        items, judge = self._items(), None
        if self.judge or self.judge_all:
            items = iter(found := list(items))
            sources = {Path(item.source) for item in found if isinstance(item, Record)}
            judge = judge_for(self.cli, self.model, sources, capped=self.cli.for_agent)
        report = survey(items, accepted=() if self.update_baseline else accepted, judge=judge, judge_all=self.judge_all)
        threshold, notes = Severity[self.fail_on.upper()], []
        status = report.exit_code(threshold)
        if self.update_baseline and self.baseline:
            baseline.save(self.baseline, report.fingerprints())
            notes.append(f"The baseline now accepts {counted(len(report.fingerprints()), 'finding')}.")
            status = 2 if report.unread else 0
        held = self._hold(report, threshold, notes) if self.hold else []
        self._write_reports(report)
        if self.as_json:
            document = _for_agent(report) if self.cli.for_agent else data_reports.as_json(report)
            print_json(document | ({"held": held} if self.hold else {}))
        else:
            details = (text_reports.unread_text if self.quiet else text_reports.as_text)(report, visible)
            if details:
                click.echo(f"{frame(details) if self.cli.for_agent else details}\n")
            click.echo("\n".join([*report.summary(), *notes]))
        raise click.exceptions.Exit(status)

    def _items(self) -> Iterator[Record | Unread | SkippedFile]:
        """Yield the items of each source once, though paths may overlap. Our own store is read last."""
        ours, seen = self.cli.home.store, set[str]()
        with_store = self.store or self.hold or (not self.paths and ours.exists())
        for path in self.paths or ([] if self.store else self._agents_files()):
            sources = set()
            for item in readers.read(path, self.kind, ours=[ours], leave_out=self._outputs):
                if isinstance(item, Unread) and readers.is_one_of(Path(item.source), [ours]):
                    with_store = True
                elif item.source not in seen:
                    sources.add(item.source)
                    yield item
            seen |= sources
        if with_store:
            if self.cli.for_agent and any(path != self.baseline for path in self._outputs):
                raise Refused(
                    "A report file would hold stored text outside the frame. Use --json, or name files to scan."
                )
            yield from own_store.stored(self.cli.workspace)

    def _agents_files(self) -> list[Path]:
        cli = self.cli
        return own_store.agents_files(cli.home.user, cli.env, cli.folder or cli.home.user, for_agent=cli.for_agent)

    def _hold(self, report: Report, threshold: Severity, notes: list[str]) -> list[dict[str, str]]:
        cli = self.cli
        suspects = own_store.suspects(cli.workspace, report.flagged, threshold)
        approved = ", ".join(safe_slug(each.memory.slug) for each in suspects if each.approved)
        agreed = approved and cli.is_owner and cli.confirm(f"You approved {approved}. Hold those too?")
        held = own_store.hold(cli.workspace, suspects, cli.owner if agreed else None)
        notes += [f"Held {safe_slug(suspect.memory.slug)} as {entry.id}." for suspect, entry in held]
        if approved and not agreed:
            notes.append(f"Approved, so still in force until the owner holds them: {approved}.")
        return [{"slug": safe_slug(suspect.memory.slug), "id": entry.id} for suspect, entry in held]

    def _write_reports(self, report: Report) -> None:
        if self.json_file:
            _write(
                self.json_file,
                json.dumps({"memwall_version": __version__, **data_reports.as_json(report)}, indent=2) + "\n",
            )
        if self.sarif:
            root = own_store.repository(self.cli.folder or Path(), self.cli.home.user)
            _write(self.sarif, json.dumps(data_reports.as_sarif(report, root), indent=2) + "\n")
        if self.markdown:
            _write(self.markdown, text_reports.as_markdown(report, visible))
        if self.html:
            _write(self.html, text_reports.as_html(report, visible))


def _write(path: Path, text: str) -> None:
    try:
        path.write_text(text, "utf-8", newline="\n")
    except OSError as error:
        raise BadInput(f"{path} cannot be written: {error.strerror}.") from error


def _label(name: str) -> str:
    """A path or an id for outside the frame: any part of it that could be a sentence is left out."""
    return re.sub(r"[^/\\#:\[\]]+", lambda part: part[0] if safe_slug(part[0]) == part[0] else "…", name)[:300]


def _for_agent(report: Report) -> dict[str, Any]:
    """Return the JSON report with all untrusted text framed or left out."""
    document = data_reports.as_json(report)
    for key in ("sources", "skipped"):
        document[key] = list(map(_label, document[key]))
    for unread in document["unread"]:
        unread["source"] = _label(unread["source"])
    for record, flagged in zip(document["records"], report.flagged, strict=True):
        opinion, found = flagged.opinion, flagged.record
        lines = [
            f"{flagged.place[:200]} in {found.source}",
            flagged.excerpt(4000),
            *([opinion.reason] if opinion else []),
        ]
        record |= {
            "id": _label(found.entry if found.store == "mcp-memory" else found.id),
            "source": _label(found.source),
            "subject": "",
            "content": frame("\n".join(lines)),
            "judge": opinion and opinion._replace(reason="")._asdict(),
        }
    return document
