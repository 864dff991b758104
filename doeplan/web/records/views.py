"""Stored studies as plain data, for the API and the pages alike."""

from collections import defaultdict
from typing import Any

from doeplan.web.records.ledger import Cell, Ledger
from doeplan.web.records.store import LATEST, Store
from worksheets.slots import Role, Slot


def progress_of(ledger: Ledger) -> dict[str, Any]:
    study = ledger.plan.study
    return {
        "id": ledger.id,
        "name": study.name,
        "design": ledger.plan.title,
        "factors": list(study.factors),
        "responses": list(study.responses),
        "runs": len(ledger.table),
        "done": len(ledger.done),
        "revision": ledger.revision,
    }


def overview_of(store: Store) -> list[dict[str, Any]]:
    return [
        progress_of(store.ledger(study)) | {"changed": time, "archived": about.archived, "confirms": about.confirms}
        for study, time in store.studies().items()
        for about in [store.about(study)]
    ]


def details_of(ledger: Ledger) -> dict[str, Any]:
    return progress_of(ledger) | {"study": ledger.plan.study.to_dict()} | run_table(ledger)


def run_table(ledger: Ledger) -> dict[str, Any]:
    """`planned` holds only the settings that were not kept to."""
    settings = [slot.header for slot in ledger.blank.of_role(Role.FACTOR)]
    rows = [
        {
            "run": row.run,
            "repeat": row.repeat,
            "done": row in ledger.done,
            "entries": entries,
            "planned": {
                header: planned
                for header in settings
                if (planned := ledger.planned(Cell(row, header))) not in (None, entries[header])
            },
        }
        for row, entries in ledger.table.items()
    ]
    return {"columns": [_column(ledger, slot) for slot in ledger.blank.slots.values()], "rows": rows}


def _column(ledger: Ledger, slot: Slot) -> dict[str, Any]:
    column: dict[str, Any] = {
        "header": slot.header,
        "label": slot.label,
        "unit": slot.unit,
        "role": slot.role.name.lower(),
    }
    if slot.role is Role.FACTOR:
        factor = ledger.plan.study.factors[slot.name]
        column |= {"levels": factor.levels if factor.categorical else None, "hard_to_change": factor.hard_to_change}
    elif slot.role is Role.RESPONSE:
        column["detection_limit"] = ledger.plan.study.responses[slot.name].detection_limit
    return column


def history_of(store: Store, ledger: Ledger, until: int = LATEST, most: int = -1) -> list[dict[str, Any]]:
    """A change that still `stands` is one that can be undone."""
    events, changes = store.events(ledger.id, min(until, ledger.revision), most), defaultdict(list)
    for change in store.changes(ledger.id, events[-1].revision - 1, events[0].revision) if events else ():
        changes[change.revision].append(change.to_dict() | {"stands": ledger.value(change.cell) == change.new})
    return [event._asdict() | {"changes": changes[event.revision]} for event in events]
