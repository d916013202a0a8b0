import pytest
import ray

from monitoring import LIVE, OUTAGE, Driven, config_for, shop_server
from offbeat.cluster.watch_shards import Shards
from offbeat.monitor.config import parse_config
from offbeat.monitor.services import Scoring
from programs import redis_server

pytestmark = [pytest.mark.ray, pytest.mark.usefixtures("cluster")]


def test_shards_that_lose_an_actor_give_the_alerts_and_scores_of_one_process(tmp_path):
    with shop_server(tmp_path) as prometheus, redis_server(tmp_path) as state:
        fields = config_for(prometheus, {"group_by": ["service"]})
        shards = Shards(state, Scoring.of(parse_config(fields)), 2)
        try:
            sharded = Driven(fields, state, shards).tick(LIVE).tick(OUTAGE.start - 1, OUTAGE.start + 2)
            ray.kill(lost := shards.actors[0])
            sharded.tick(OUTAGE.start + 3, OUTAGE.stop + 5)
            assert lost not in shards.actors
        finally:
            for actor in shards.actors:
                ray.kill(actor)
        alone = Driven(fields).tick(LIVE, OUTAGE.stop + 5)
    assert not sharded.watcher.health.failures
    assert (
        sharded.story == alone.story == [({"alertname": "traffic", "service": "cart"}, OUTAGE.start, OUTAGE.stop + 2)]
    )
    scores = [one.watcher.rules[0].roster.readings["score"] for one in (sharded, alone)]
    assert scores[0] == pytest.approx(scores[1], abs=1e-4)
