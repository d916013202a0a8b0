"""What a column's name says about its role."""

import re

LABELS = ("label", "labels", "isanomaly", "anomaly", "changepoint")
TIMES = (
    *("timestamp", "datetime", "time", "date", "ds", "ts", "epoch", "unixtime", "timestamps"),
    *("zeitstempel", "datum", "zeit", "uhrzeit", "heure", "fecha", "hora"),
)
SERIES = (
    *("uniqueid", "itemid", "seriesid", "series", "tag", "tagname", "metric", "metricname", "field", "measurement"),
    *("sensorid", "deviceid", "host", "hostname", "instance"),
)
SERIES_IF_TEXT = ("id", "name", "sensor", "device", "variable", "signal", "channel", "entity", "key")
ROW_COUNTERS = ("", "unnamed0", "index", "idx", "row", "rowid", "no", "nr", "id")


def plain(name: object) -> str:
    """Lower case, without punctuation or a bracketed unit: `Time (UTC)` becomes `time`."""
    return re.sub(r"[(\[].*[)\]]$|[\W_]+", "", str(name).strip().lower())


def is_label(name: object) -> bool:
    return plain(name) in LABELS


def is_time(name: object) -> bool:
    return plain(name) in TIMES


def has_role(name: object) -> bool:
    return plain(name) in (*LABELS, *TIMES, *SERIES)
