"""Compute strength and fading from evidence and days of activity."""

import math
from enum import StrEnum
from typing import NamedTuple

from skillmem.lifecycle import evidence
from skillmem.lifecycle.evidence import Evidence, EvidenceKind
from skillmem.memory import RULES, Memory, Origin
from skillmem.store import Store

FLOOR, CEILING = 0.05, 2.0
GAIN = 0.25
LOSSES = {EvidenceKind.FAILED: 0.7, EvidenceKind.BLAMED: 0.7, EvidenceKind.FAULTED: 0.5}
PRAISE, MAX_PRAISE = 0.01, 0.03
FAILING_BELOW = 0.3
#: In days of activity, at a merit of 1. Merit above that stretches all three.
STALE_AFTER, HALF_LIFE, ARCHIVED_AFTER = 30, 60, 90

_HELPED = (EvidenceKind.FIXED, EvidenceKind.CONFIRMED)


class Stage(StrEnum):
    ACTIVE = "active"
    STALE = "stale"
    ARCHIVED = "archived"


class Strength(NamedTuple):
    strength: float
    stage: Stage
    failing: bool
    helped: int
    failed: int
    uses: int
    last_used_at: int | None

    @property
    def injectable(self) -> bool:
        return self.stage is not Stage.ARCHIVED and not self.failing


def standing(store: Store, memory: Memory, *, approved: bool, at: int | None = None) -> Strength:
    """Return the strength of *memory* now, or *at* an earlier time."""
    now = store.now() if at is None else at
    dated = _counted([pair for pair in evidence.dated(store, memory) if at is None or pair[1].at <= at], approved)
    counted = [item for _, item in dated]
    edited_at = None
    if memory.version > 1 and (at is None or memory.updated_at <= at):
        # An edit that a wrong clock dated may well be the last thing that happened.
        edited_at = memory.updated_at if evidence.possible(memory.updated_at, memory, store.now()) else math.inf
    merit = _merit(dated, edited_at)
    failed = sum(item.kind in LOSSES for item in counted)
    praise = 0 if failed else min(MAX_PRAISE, PRAISE * sum(item.kind is EvidenceKind.PRAISED for item in counted))
    used = [item.at for item in counted if item.kind not in (*LOSSES, EvidenceKind.SHELVED)]
    proven = [item.at for item in counted if item.kind in (*_HELPED, EvidenceKind.KEPT)]
    lasting = memory.pinned or approved

    def idle(times: list[int]) -> float:
        if lasting:
            return 0
        # The latest date need not be the latest event: a clock may have been behind.
        dates = [memory.updated_at, *times]
        starts = {max(dates), memory.updated_at, dates[-1]}
        return min(evidence.active_days(store, memory.scope, since, now) for since in starts) / max(1, merit)

    unused = idle(used)
    unproven = unused if proven == used else idle(proven)
    candidate = memory.provenance.origin is Origin.DERIVED and not proven
    shelved = [item.kind for item in counted if item.kind not in LOSSES][-1:] == [EvidenceKind.SHELVED] and not lasting
    archived = shelved or unused >= (STALE_AFTER if candidate else ARCHIVED_AFTER)
    return Strength(
        strength=round(max(FLOOR, min(CEILING, merit + praise) * 0.5 ** (unproven / HALF_LIFE)), 3),
        stage=Stage.ARCHIVED if archived else Stage.STALE if unused >= STALE_AFTER else Stage.ACTIVE,
        failing=merit < FAILING_BELOW and not (approved and memory.kind in RULES),
        helped=sum(item.kind in _HELPED for item in counted),
        failed=failed,
        uses=len(used) - sum(item.kind is EvidenceKind.RELEVANT for item in counted),
        last_used_at=max(used, default=None),
    )


def _counted(dated: list[tuple[int, Evidence]], approved: bool) -> list[tuple[int, Evidence]]:
    """Drop failures of a command that later passed, and an agent's blame of an approved memory."""
    fixed = {item.conversation for _, item in dated if item.kind is EvidenceKind.FIXED}
    return [
        (time, item)
        for time, item in dated
        if not (item.kind is EvidenceKind.FAILED and item.conversation in fixed)
        and not (item.kind is EvidenceKind.BLAMED and approved)
    ]


def _merit(dated: list[tuple[int, Evidence]], edited_at: float | None) -> float:
    def after(merit: float, items: list[Evidence]) -> float:
        for item in items:
            if item.kind in _HELPED:
                merit = min(CEILING, merit + GAIN)
            elif item.kind is EvidenceKind.KEPT:
                merit = max(merit, 1.0)
            else:
                merit = max(FLOOR, merit * LOSSES.get(item.kind, 1))
        return merit

    if edited_at is None:
        return after(1.0, [item for _, item in dated])
    # Evidence about an earlier text counts half: a fixed skill gets another chance, a replaced one less credit.
    earlier = after(1.0, [item for time, item in dated if time < edited_at])
    return after((earlier + 1) / 2, [item for time, item in dated if time >= edited_at])
