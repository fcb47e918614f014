"""The schema, as an editor's validator reads it."""

import json

import jsonschema
import pytest


@pytest.fixture
def validator(call):
    schema = json.loads(call("schema"))
    kind = jsonschema.validators.validator_for(schema)
    kind.check_schema(schema)
    return kind(schema)


def test_the_gallery_is_valid(call, project, validator):
    paths = sorted((project / "models").rglob("*.yaml"))
    assert len(paths) > 30
    for path in paths:
        model = json.loads(call("convert", path, "--to", "json"))
        assert not jsonschema.exceptions.best_match(validator.iter_errors(model)), path


@pytest.mark.parametrize(
    "model",
    [
        {"flor": "plan.wkt"},
        {"solver": {"method": "auto", "rtoll": 1e-3}},
        {"agents": {"people": {"form": "people.csv"}}},
    ],
)
def test_a_misspelt_key_is_invalid(validator, model):
    assert not validator.is_valid(model)
