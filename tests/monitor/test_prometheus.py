import json
import ssl
import subprocess

import numpy as np
import pytest

from monitoring import LIVE, ODD, OUTAGE, ROWS, STEP, StandIn, at
from offbeat.data.options import TooLargeError
from offbeat.monitor.endpoint import Endpoint, UnreachableError
from offbeat.monitor.matrix import Matrix
from offbeat.monitor.prometheus import Prometheus, Query, QueryError
from programs import find, free_port

ALL, FEW = range(at(0), at(ROWS), STEP), range(at(LIVE), at(LIVE + 3), STEP)


def ask(url, query="requests", steps=FEW, max_series=100, **endpoint):
    return Matrix.join(list(Prometheus(Endpoint(url=url, **endpoint)).pages(Query(query, max_series), steps)))


@pytest.mark.parametrize("query", ["time()", "time()" + " " * 3000], ids=["GET", "POST"])
def test_pages_past_the_limit_of_points_join_without_a_gap_or_a_repeat(prometheus, query):
    steps = range(at(0), at(0) + 25_001)
    np.testing.assert_array_equal(ask(prometheus, query, steps).values, [steps])


def test_a_page_with_too_many_samples_for_the_server_is_halved(prometheus):
    found = ask(prometheus, "requests", range(at(0), at(ROWS), 10))
    np.testing.assert_array_equal(found.values[:, ::6], ask(prometheus, "requests", ALL).values)


def test_a_page_that_times_out_is_halved(proxy):
    def time_out(reply, params):
        if int(params["end"]) - int(params["start"]) > 300 * STEP:
            return 503, {"status": "error", "errorType": "timeout", "error": "query timed out"}, {}
        return None

    proxy.fault = time_out
    assert ask(proxy.url, "odd", ALL).present.all()


def test_past_steps_at_which_a_query_fails_are_left_out_with_a_warning(prometheus):
    join = "vector(1) * on () pods"  # two pods overlap for two steps, and the join then has a duplicate
    found = ask(prometheus, join, ALL)
    assert np.flatnonzero(~found.present[0]).tolist() == [803, 804, 805]
    assert "duplicate series" in found.warnings[0]
    with pytest.raises(QueryError, match="duplicate series"):
        ask(prometheus, join, ALL[:804])


def test_nan_and_infinity_are_present_and_a_stopped_series_is_not(prometheus):
    found = ask(prometheus, "nodes", ALL)
    row = {labels["node"]: row for row, labels in enumerate(found.labels)}
    assert found.present[row["nan"]].all()
    assert np.flatnonzero(~found.present[row["stops"]]).tolist() == list(range(ROWS)[OUTAGE])
    assert np.isnan(found.values).sum(1)[[row["nan"], row["stops"], row["steady"]]].tolist() == [15, 15, 0]
    for query in ("1/0", "-1/0"):
        assert np.isnan((infinite := ask(prometheus, query)).values).all()
        assert infinite.present.all()


def test_ignored_labels_join_series_by_their_mean(prometheus):
    apart = ask(prometheus, "pods", ALL)
    joined = apart.without(["pod"])
    assert joined.labels == [{"__name__": "pods", "app": "api"}]
    np.testing.assert_allclose(joined.values[0], np.nanmean(apart.values, 0))


def test_refusals_are_clear(prometheus):
    with pytest.raises(QueryError, match=r"refuses the query .*parse error"):
        ask(prometheus, "sum(")
    with pytest.raises(TooLargeError, match="more than 16 series"):
        ask(prometheus, max_series=16)
    with pytest.raises(UnreachableError, match=r"HTTP 404.*Check the URL"):
        ask(f"{prometheus}/wrong")


@pytest.mark.parametrize(
    "fault",
    [
        lambda reply: (429, b"", {"Retry-After": "0"}),
        lambda reply: (502, b"<html>", {}),
        lambda reply: (200, json.dumps(reply).encode()[:100], {}),
        lambda reply: (200, reply | {"isPartial": True}, {}),
    ],
    ids=["429", "502", "cut short", "partial"],
)
def test_a_passing_fault_is_tried_again_and_a_lasting_one_gives_no_data(proxy, fault):
    proxy.fault = lambda reply, params: fault(reply) if len(proxy.requests) != 2 else None
    assert ask(proxy.url).present.shape == (17, 3)
    with pytest.raises(UnreachableError):
        ask(proxy.url)


def test_a_long_retry_after_holds_back_later_queries(proxy):
    proxy.fault, client = lambda *_: (429, b"", {"Retry-After": "120"}), Prometheus(Endpoint(url=proxy.url))
    for _ in range(2):
        with pytest.raises(UnreachableError):
            next(client.pages(Query("requests"), FEW))
    assert len(proxy.requests) == 1


def test_credentials_are_sent_rotated_and_never_shown(proxy, tmp_path):
    (token := tmp_path / "token").write_text("first-secret")
    client = Prometheus(Endpoint(url=proxy.url, bearer_token_file=str(token), headers={"X-Scope-OrgID": "team-a"}))
    next(client.pages(Query("requests"), FEW))
    token.write_text("second-secret")
    proxy.fault = lambda *_: (400, {"status": "error", "error": "second-secret of team-a is bad"}, {})
    with pytest.raises(QueryError, match=r"\*\*\* of \*\*\* is bad"):
        next(client.pages(Query("requests"), FEW))
    assert [proxy.requests[at]["authorization"] for at in (0, -1)] == ["Bearer first-secret", "Bearer second-secret"]
    with pytest.raises(UnreachableError) as refusal:
        ask(f"http://me:hunter2@127.0.0.1:{free_port()}")
    assert "hunter2" not in str(refusal.value)


def test_a_private_authority_is_trusted_only_if_it_is_named(proxy, tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    subject = ["-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1"]
    command = [find("openssl"), "req", "-x509", "-newkey", "ed25519", "-nodes", "-keyout", key, "-out", certificate]
    subprocess.run([*command, *subject], check=True, capture_output=True)
    (context := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain(certificate, key)
    server = StandIn(proxy.target)
    server.socket = context.wrap_socket(server.socket, server_side=True)
    url = server.url.replace("http", "https")
    with server:
        assert ask(url, ca_file=str(certificate)).labels
        with pytest.raises(UnreachableError, match="CERTIFICATE_VERIFY_FAILED"):
            ask(url)


def test_detect_reads_a_querys_past_and_groups_it(prometheus, run):
    period = f"--prometheus {prometheus} --since {ROWS - 1}m --until {at(ROWS - 1)} --step 1m --json"
    found = json.loads(run(f"detect {period} --query requests --group-by service").out)
    assert found["rows"] == 17 * ROWS
    assert [len(one["series"]) for one in found["incidents"] if one["labels"] == {"service": "cart"}] == [15]
    found = json.loads(run(f"detect {period} --query odd --group-by path").out)
    assert found["incidents"][0]["labels"] == {"path": ODD}
    assert "returns no series" in run(f"detect {period} --query nothing", 2).err
    assert "all of --prometheus" in run(f"detect --prometheus {prometheus}", 2).err
    assert "either a file" in run("detect", 2).err
