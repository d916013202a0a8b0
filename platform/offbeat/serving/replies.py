"""JSON replies that skip FastAPI's validation, which is slow for long lists."""

import orjson
from fastapi import Response


def json_reply(content: object) -> Response:
    """NumPy arrays become lists, and NaN becomes null."""
    return Response(orjson.dumps(content, option=orjson.OPT_SERIALIZE_NUMPY), media_type="application/json")
