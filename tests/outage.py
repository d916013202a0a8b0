"""An outage of one service, sent to a real server."""

import numpy as np

from books import ORIGIN

HOSTILE = "</script><b>$x$</b><img src=x onerror=\"document.title='run'\">"
STREAMS = {"cart/a": "cart", "cart/b": "cart", f"={HOSTILE}": "cart", "search/a": "search"}
START, STOP, ROWS = 600, 630, 700


def requests_of(stream):
    values = np.random.default_rng(list(STREAMS).index(stream)).normal(100, 1, ROWS).round(2)
    values[START:STOP] -= 60 * (STREAMS[stream] == "cart")
    return values


def send(client, start, stop):
    times = (ORIGIN + 60 * np.arange(start, stop)).tolist()
    streams = [
        {"id": name, "values": requests_of(name)[start:stop].tolist(), "timestamps": times}
        | {"channels": ["requests"], "labels": {"service": service}}
        for name, service in STREAMS.items()
    ]
    replies = client.post("/v1/streams", json={"streams": streams}).raise_for_status().json()["streams"]
    assert not any("error" in reply for reply in replies), replies
