"""Stored studies as plain data, for the API and the pages alike."""

from typing import Any

from doeplan.web.records.blank import RUN, is_grouping
from doeplan.web.records.choices import choices_of
from doeplan.web.records.ledger import Cell, Ledger
from doeplan.web.records.store import Store
from studyspec.sections import Value
from studyspec.wording import listing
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


def listed(store: Store, study: str) -> dict[str, Any]:
    """Its progress and its state. Confirmation runs also have their `settings`, with "or" between several."""
    ledger, about = store.ledger(study), store.about(study)
    settings = {
        slot.name: f"{listing(values, 'or')} {slot.unit or ''}".strip()
        for column, slot in (ledger.blank.of_role(Role.FACTOR) if about.confirms else {}).items()
        if (values := list(dict.fromkeys(str(entries[column]) for entries in ledger.blank.table.values())))
    }
    state = {"changed": store.events(study, most=1)[0].time, "archived": about.archived, "confirms": about.confirms}
    return progress_of(ledger) | state | ({"settings": settings} if about.confirms else {})


def overview_of(store: Store) -> list[dict[str, Any]]:
    return [listed(store, study) for study in store.studies()]


def details_of(ledger: Ledger) -> dict[str, Any]:
    studies = {"study": ledger.plan.study.to_dict(), "asked": ledger.asked.to_dict()}
    return progress_of(ledger) | studies | {"choices": choices_of(ledger)} | run_table(ledger)


def entries_by_header(ledger: Ledger, row: str) -> dict[str, Value]:
    """Without the reason for leaving it out, unless there is one."""
    return {
        slot.header: value
        for (column, slot), value in zip(ledger.blank.slots.items(), ledger.table[row].values(), strict=True)
        if column != RUN and (value is not None or slot.role is not Role.EXCLUDED)
    }


def run_table(ledger: Ledger) -> dict[str, Any]:
    """`planned` holds only the settings that were not kept to."""
    settings = ledger.blank.of_role(Role.FACTOR)
    rows = [
        {
            **ledger.names[row]._asdict(),
            "id": row,
            "done": row in ledger.done,
            "left_out": ledger.left_out.get(row),
            "entries": entries_by_header(ledger, row),
            "planned": {
                slot.header: planned
                for column, slot in (settings.items() if row in ledger.entered else ())
                if (planned := ledger.planned(Cell(row, column))) not in (None, entries[column])
            },
        }
        for row, entries in ledger.table.items()
    ]
    shown = [
        (column, slot) for column, slot in ledger.blank.slots.items() if slot.role not in (Role.RUN, Role.EXCLUDED)
    ]
    return {"columns": [_column(ledger, column, slot) for column, slot in shown], "rows": rows}


def _column(ledger: Ledger, column: str, slot: Slot) -> dict[str, Any]:
    study = ledger.plan.study
    described: dict[str, Any] = {"id": column, "name": slot.name, "header": slot.header, "label": slot.label}
    described |= {"unit": slot.unit, "role": slot.role.name.lower()}
    described |= {"groups": is_grouping(slot) and slot.role is not Role.POSITION}
    if slot.role is Role.FACTOR:
        factor = study.factors[slot.name]
        described |= {"levels": factor.levels if factor.categorical else None, "hard_to_change": factor.hard_to_change}
        described["afresh_in"] = _group_held_through(ledger, slot.name)
    elif slot.role is Role.COVARIATE:
        described["levels"] = study.covariates[slot.name].levels or None
    elif slot.role is Role.RESPONSE:
        described["detection_limit"] = study.responses[slot.name].detection_limit
    return described


def _group_held_through(ledger: Ledger, factor: str) -> str | None:
    """The header of the groups in each of which the factor is set afresh. A strip's runs do not follow each other."""
    term = next((term for term, names in ledger.plan.study.held_through.items() if factor in names), None)
    slots = ledger.blank.of_role(Role.WHOLE_PLOT if term == "whole_plot" else Role.RANDOM).values()
    return next((slot.header for slot in slots if term == "whole_plot" or term == slot.name == "subplot"), None)
