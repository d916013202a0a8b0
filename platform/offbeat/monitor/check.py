"""Try a config's models and queries, without scoring or storing anything."""

from offbeat.data.series import name_some
from offbeat.detectors.contract import Detector
from offbeat.detectors.fleet import load_model
from offbeat.errors import InputError
from offbeat.monitor.config import LATE_STEPS, Rule
from offbeat.monitor.matrix import Matrix
from offbeat.monitor.prometheus import Query, Source


def check_rule(rule: Rule, source: Source, now: float) -> str:
    """What the rule would follow. A rule that could not work raises `InputError`."""
    if isinstance(model := load_model(rule.model), Detector):
        model.column_order(1, None)
    newest = rule.newest_step(now)
    steps = range(newest - LATE_STEPS * rule.step, newest + 1, rule.step)
    found = Matrix.join(list(source.pages(Query(rule.query, rule.max_series), steps)))
    said = f" Prometheus says: {name_some(found.warnings, 3)}." * bool(found.warnings)
    if not found.labels and not rule.allow_empty:
        return f"WARNING: no series now, which would be an alert. Check the query, or set `allow_empty: true`.{said}"
    names = sorted({name for labels in found.labels for name in labels})
    if found.labels and (unknown := [name for name in rule.group_by or () if name not in names]):
        raise InputError(f"No series has the label {unknown[0]!r} to group by. They have: {name_some(names, 20)}.")
    merged = len(found.without(rule.ignore_labels).labels)
    note = f", the means of {len(found.labels):,} that differ in ignored labels" * (merged < len(found.labels))
    return f"{merged:,} series{note}.{said}"
