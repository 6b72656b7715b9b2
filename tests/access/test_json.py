"""Our reader and writer of JSON, against protobuf's own, on every message of the API."""

import json
import random

import pytest
from google.protobuf import json_format

from nextpoint.api.codecs import JSON
from nextpoint_client import InvalidInput
from nextpoint_client.services import METHODS
from nextpoint_client.v1.service_pb2 import CreateExperimentRequest, StepRequest

KINDS = [kind for method in METHODS.values() for kind in (method.request, method.response)]
NUMBERS = [0.0, -0.0, 3.0, 0.1 + 0.2, 5e-324, 1.7e308, 1.7e308, *map(float, ("inf", "-inf", "nan"))]


def scalar(field, rng):
    if field.enum_type:
        return rng.choice([*field.enum_type.values_by_number, 99])
    return rng.choice(
        {
            field.TYPE_DOUBLE: NUMBERS,
            field.TYPE_STRING: ["", "7", 'é"\\\0🧪'],
            field.TYPE_BOOL: [False, True],
            field.TYPE_UINT32: [0, 2**32 - 1],
            field.TYPE_UINT64: [0, 7, 2**64 - 1],
            field.TYPE_BYTES: [b"", b"\xfb\xff"],
        }[field.type]
    )


def filled(message, rng):
    if message.DESCRIPTOR.name == "Timestamp":
        message.FromMicroseconds(rng.randrange(2**50))
        return message
    message.SetInParent()
    for field in (field for field in message.DESCRIPTOR.fields if rng.random() < 0.7):
        own = getattr(message, field.name)
        if field.message_type and field.message_type.GetOptions().map_entry:
            if (value := field.message_type.fields_by_name["value"]).message_type:
                filled(own["k_π"], rng)
            else:
                own["k_π"] = scalar(value, rng)
        elif field.is_repeated:
            for _ in range(rng.randrange(3)):
                filled(own.add(), rng) if field.message_type else own.append(scalar(field, rng))
        elif field.message_type:
            filled(own, rng)
        else:
            setattr(message, field.name, scalar(field, rng))
    return message


def test_every_message_is_written_and_read_as_protobuf_does():
    rng = random.Random(0)
    for kind in KINDS * 8:
        message = filled(kind(), rng)
        expected = json_format.MessageToDict(message, always_print_fields_with_no_presence=True)
        written = json.loads(JSON.encode(message))
        assert json.dumps(written, sort_keys=True) == json.dumps(expected, sort_keys=True)
        spelt_otherwise = json_format.MessageToJson(
            message, preserving_proto_field_name=True, use_integers_for_enums=True
        )
        for text in (JSON.encode(message), spelt_otherwise.encode()):
            ours, theirs = JSON.decode(text, kind), json_format.Parse(text, kind())
            assert ours.SerializeToString() == theirs.SerializeToString()


def test_a_number_may_be_written_in_any_of_protobufs_ways():
    text = b'{"options": {"count": 2.0, "now": "1.5", "window": 1, "deadline": null}}'
    assert JSON.decode(text, StepRequest) == json_format.Parse(text, StepRequest())


@pytest.mark.parametrize("values", ["[1, true]", "[1, NaN]", "[1e999]", f"[{10**400}]", "[null]"])
def test_a_list_of_numbers_is_as_strict_as_one_number(values):
    text = '{"spec": {"candidate_columns": [{"values": %s}]}}'
    assert JSON.decode((text % "[1]").encode(), CreateExperimentRequest)
    with pytest.raises(InvalidInput, match=r"candidate_columns\[0\]\.values"):
        JSON.decode((text % values).encode(), CreateExperimentRequest)
