"""The JSON Schema checker, beside the reference implementation."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from wolftools.base.errors import InputError
from wolftools.tools.schema import check_schema, violations

NAMES = st.sampled_from("ab")
SMALL = st.integers(0, 2)
VALUES = st.recursive(
    st.sampled_from([None, True, False, 0, 1, 1.0, 2, 2.5, "", "a", "ab"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(NAMES, inner),
    max_leaves=4,
)
TYPES = st.sampled_from(["string", "integer", "number", "boolean", "null", "array", "object"])
BOUNDS = ["minimum", "maximum", "exclusiveMinimum", "minLength", "maxLength", "minItems", "maxItems", "minProperties"]
SIMPLE = st.one_of(
    st.fixed_dictionaries({"type": TYPES | st.lists(TYPES, min_size=1, max_size=2, unique=True)}),
    st.dictionaries(st.sampled_from(BOUNDS), SMALL, max_size=2),
    st.fixed_dictionaries({"enum": st.lists(VALUES, max_size=2)}),
    st.fixed_dictionaries({"const": VALUES}),
    st.sampled_from(
        [{"pattern": "b$"}, {"multipleOf": 2}, {"uniqueItems": True}, {"required": ["a"]}, {"$ref": "#/$defs/s"}]
    ),
)
ONE = st.sampled_from(["items", "additionalProperties", "not", "contains", "propertyNames", "if", "then", "else"])
SCHEMAS = st.recursive(
    SIMPLE,
    lambda inner: st.one_of(
        st.dictionaries(ONE, inner | st.booleans(), max_size=3),
        st.dictionaries(
            st.sampled_from(["anyOf", "oneOf", "allOf", "prefixItems"]),
            st.lists(inner, min_size=1, max_size=2),
            max_size=1,
        ),
        st.fixed_dictionaries({"properties": st.dictionaries(NAMES, inner), "additionalProperties": st.booleans()}),
    ),
    max_leaves=4,
)


@settings(max_examples=300)
@given(SCHEMAS, st.lists(VALUES, min_size=3, max_size=3))
def test_it_agrees_with_jsonschema(schema, values):
    reference = pytest.importorskip("jsonschema").Draft202012Validator
    schema = schema | {"$defs": {"s": {"type": "string"}}}
    check_schema(schema, "schema.json")
    assert [not violations(v, schema) for v in values] == [reference(schema).is_valid(v) for v in values]


@given(
    st.dictionaries(st.sampled_from(["type", "items", "required", "$ref", "pattern", "anyOf", "minimum"]), VALUES),
    VALUES,
)
def test_a_schema_is_refused_by_name_or_can_be_applied(schema, value):
    try:
        check_schema(schema, "schema.json")
    except InputError as error:
        assert str(error).startswith("schema.json: ")
    else:
        assert all(fault.startswith("$") for fault in violations(value, schema))


def test_a_fault_names_its_place():
    schema = {"properties": {"cones": {"items": {"enum": [6, 10]}}}, "required": ["kiln"]}
    assert violations({"cones": [6, 7]}, schema) == ["$.kiln: is required", "$.cones[1]: must be one of [6,10], not 7"]


def test_a_schema_that_only_refers_to_itself_is_no_crash():
    assert "without end" in violations(1, {"$ref": "#"})[0]


def test_unevaluated_properties_are_refused():
    schema = {"allOf": [{"$ref": "#/$defs/kiln"}], "$defs": {"kiln": {"properties": {"cone": {}}}}}
    schema["unevaluatedProperties"] = False
    assert violations({"cone": 6}, schema) == []
    assert "'glaze'" in violations({"cone": 6, "glaze": "ash"}, schema)[0]


DRAFT_4 = {"$schema": "http://json-schema.org/draft-04/schema#", "id": "kiln"}


@pytest.mark.parametrize(
    ("schema", "good", "bad", "fault"),
    [
        (DRAFT_4 | {"items": [{"type": "string"}], "additionalItems": False}, ["a"], ["a", 1], "$[1]: is not allowed"),
        ({"items": [{"const": 1}, {"$ref": "#/items/0"}]}, [1, 1], [1, 2], "$[1]: must be 1"),
        ({"definitions": {"n": {"minimum": 1}}, "$ref": "#/definitions/n"}, 1, 0, "$: must be at least 1"),
        ({"items": {"$id": "a", "$ref": "#"}, "maxItems": 1}, [[1]], [[1, 2]], "$[0]: may have at most 1 items"),
        ({"multipleOf": 0.01}, 19.99, 0.001, "$: must be a multiple of 0.01"),
        ({"multipleOf": 10**400}, 0.0, 1.5, "$: must be a multiple of 1000"),
        ({"required": ["a", "a"], "type": [], "title": 7, "minContains": "x"}, {"a": 1}, {}, "$.a: is required"),
        ({"patternProperties": {"a": {}, "(?i)b": {}}, "additionalProperties": False}, {"B": 1}, {"c": 1}, "$.c: is"),
        ({"propertyNames": {"maxLength": 1}}, {"a": 1}, {"ab": 1}, "$.ab: is not an allowed name"),
        ({"anyOf": [{"type": "null"}, False]}, None, 1, "$: fits none of the choices ($: must be of type null, not 1;"),
    ],
)
def test_loose_and_older_schemas_work(schema, good, bad, fault):
    check_schema(schema, "schema.json")
    assert violations(good, schema) == []
    assert violations(bad, schema)[0].startswith(fault)


def test_a_reference_to_a_file_is_never_followed(tmp_path):
    (other := tmp_path / "other.json").write_text("false")
    with pytest.raises(InputError, match="must point into this schema"):
        check_schema({"$ref": other.as_uri()}, "schema.json")
    for schema in ({"$dynamicRef": other.as_uri()}, {"unevaluatedProperties": {"$ref": other.as_uri()}}):
        assert violations({"a": 1}, schema) == []


@pytest.mark.parametrize("frames", range(12))
def test_an_endless_schema_is_no_crash_wherever_the_stack_runs_out(frames):
    def deeper(left):
        return (
            deeper(left - 1) if left else violations({"a": 1}, {"unevaluatedProperties": False, "not": {"$ref": "#"}})
        )

    assert "without end" in deeper(frames)[0]


@pytest.mark.parametrize(
    ("schema", "good", "bad"),
    [
        (DRAFT_4 | {"minimum": 1, "exclusiveMinimum": True}, 2, 1),
        (DRAFT_4 | {"type": "object", "dependencies": {"a": ["b"]}}, {"a": 1, "b": 1}, {"a": 1}),
        ({"$ref": "#n", "$defs": {"n": {"$anchor": "n", "type": "null"}}}, None, 1),
        ({"$dynamicRef": "#n", "$defs": {"n": {"$dynamicAnchor": "n", "type": "null"}}}, None, 1),
    ],
)
def test_the_whole_of_a_schemas_own_draft_applies(schema, good, bad):
    check_schema(schema, "schema.json")
    assert violations(good, schema) == []
    assert violations(bad, schema)
