"""Documents bodies that routes parse for themselves, to bound their size and to refuse one stream at a time."""

from typing import Any

from pydantic import BaseModel


def body_of(model: type[BaseModel], or_file: bool = False) -> dict[str, Any]:
    schema = model.model_json_schema()
    definitions = schema.pop("$defs", {})

    def inline(node: Any) -> Any:
        if isinstance(node, dict):
            return (
                definitions[node["$ref"].rpartition("/")[2]]
                if "$ref" in node
                else {key: inline(part) for key, part in node.items()}
            )
        return node

    content = {"application/json": {"schema": inline(schema)}}
    if or_file:
        content["application/octet-stream"] = {"schema": {"type": "string", "format": "binary"}}
    return {"requestBody": {"required": True, "content": content}}
