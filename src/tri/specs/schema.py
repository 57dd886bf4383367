"""JSON Schemas for editors, from the models that validate task files and `tri.yaml`."""

from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue

from tri.specs.settings import Settings
from tri.specs.task_keys import TaskKeys


class _AsTyped(GenerateJsonSchema):
    """Describes what may be typed, which is looser than what it is read into."""

    def str_schema(self, schema: Any) -> JsonSchemaValue:
        return {"type": ["string", "number", "boolean"]}  # an editor reads `013` and `true` as YAML does

    def float_schema(self, schema: Any) -> JsonSchemaValue:
        return super().float_schema(schema) | {"type": ["number", "string"]}  # durations have units

    def tuple_schema(self, schema: Any) -> JsonSchemaValue:
        return super().tuple_schema(schema) | {"type": ["array", "string", "number", "boolean", "null"]}

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def _schema(model: type[BaseModel]) -> dict[str, Any]:
    return {"$schema": _AsTyped.schema_dialect, **model.model_json_schema(schema_generator=_AsTyped)}


def task_schema() -> dict[str, Any]:
    """For front matter, or a YAML file that holds one task or a `tasks` list."""
    schema = _schema(TaskKeys)
    schema["properties"]["tasks"] = {
        "description": "Several tasks in one file.",
        "type": "array",
        "items": {"$ref": "#"},
    }
    return schema


def settings_schema() -> dict[str, Any]:
    return _schema(Settings) | {"title": "tri.yaml"}
