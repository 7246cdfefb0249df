"""The package's values against the protocol that they mirror."""

import copy
import dataclasses
import enum
import json
import pickle
import random

import pytest
from google.protobuf import descriptor_pool, json_format

import kernel_assay
from kernel_assay import Outcome, Settings, Verdict
from kernel_assay._protocol import from_message
from wire import MESSAGES

PUBLIC = [getattr(kernel_assay, name) for name in kernel_assay.__all__ if name != "audit"]
# Replays and GDN checks cannot be asked for, and a verdict's position comes beside it.
DIFFERENCES = {
    "Requirements": {"features"},
    "Settings": {"gdn_check", "replay", "contract_only"},
    "Verdict": {"gdn", "position"},
}


@pytest.mark.parametrize("kind", list(filter(dataclasses.is_dataclass, PUBLIC)))
def test_a_value_has_the_fields_of_its_message(kind):
    declared = set(MESSAGES[kind.__name__].DESCRIPTOR.fields_by_name)
    assert declared ^ set(kind.__dataclass_fields__) == DIFFERENCES.get(kind.__name__, set())


@pytest.mark.parametrize("kind", [kind for kind in PUBLIC if issubclass(kind, enum.Enum)])
def test_an_enum_has_the_values_of_the_protocol(kind):
    fields = (field for message in MESSAGES.values() for field in message.DESCRIPTOR.fields)
    declared = next(
        f.enum_type for f in fields if f.enum_type and f.enum_type.name == kind.__name__
    )
    words = {name.split("_", 1)[1].lower() for name in declared.values_by_name}
    assert words ^ {f"{member}" for member in kind} == {"unspecified", "unknown"}


def draw(descriptor, chance):
    """Returns random fields for a message, and what its value should hold."""
    blank = MESSAGES[descriptor.name]()
    sent, wanted = {}, {}
    for field in descriptor.fields:
        name, default = field.name, getattr(blank, field.name)
        if name == "gdn":
            continue
        if name == "contract":
            sent[name] = wanted[name] = {"modes": ["eval"], "tf32": False}
        elif hasattr(default, "items"):
            sent[name] = wanted[name] = {str(chance.random()): "é" for _ in range(2)}
        elif hasattr(default, "extend"):
            items = [draw_one(field, chance) for _ in range(chance.randrange(3))]
            sent[name], wanted[name] = ([item[side] for item in items] for side in (0, 1))
        elif name in (
            "loose_test",
            "own_time_share",
            "own_answer_share",
            "reward",
            "timing",
            "halt",
            "mismatch",
            "rounding",
        ) and (descriptor.name != "Stages" and chance.random() < 0.5):
            wanted[name] = None
        else:
            sent[name], wanted[name] = draw_one(field, chance)
    return sent, wanted


def draw_one(field, chance):
    if field.message_type:
        return draw(field.message_type, chance)
    if field.enum_type:
        value = chance.choice(list(field.enum_type.values)[1:])
        return value.number, value.name.split("_", 1)[1].lower()
    choices = {
        field.TYPE_BOOL: [False, True],
        field.TYPE_STRING: ["", f"é{chance.random()}"],
        field.TYPE_DOUBLE: [0.0, chance.random(), float("inf")],
        field.TYPE_UINT64: [0, chance.getrandbits(64)],
    }
    value = chance.choice(choices.get(field.type, [0, chance.getrandbits(31)]))
    return value, value


@pytest.mark.parametrize("seed", range(30))
def test_a_verdict_holds_all_that_was_sent_and_survives_copying(seed):
    sent, wanted = draw(MESSAGES["Verdict"].DESCRIPTOR, random.Random(seed))
    verdict = from_message(Verdict, MESSAGES["Verdict"](**sent), position=seed)
    assert json.loads(json.dumps(dataclasses.asdict(verdict))) == wanted | {"position": seed}
    for twin in (pickle.loads(pickle.dumps(verdict)), copy.deepcopy(verdict)):
        assert (twin, hash(twin)) == (verdict, hash(verdict))
        assert twin.outcome is verdict.outcome


def test_a_contract_reads_as_a_task_would_declare_it():
    declared = {
        "axes": {"B": {}, "D": {"values": [64, 128]}, "T": {"min": 0, "max": 2**40}},
        "inputs": {"x": {"shape": ["B", 3], "finite": False, "range": [-10, 0.5], "ignore": -100}},
        "modes": ["7"],
        "tf32": False,
    }
    sent = copy.deepcopy(declared) | {"rounds_to": "", "constructor": {}}
    sent["inputs"]["x"]["shape"] = ["B", "3"]
    message = json_format.ParseDict({"contract": sent}, MESSAGES["Verdict"]())
    verdict = from_message(Verdict, message, position=0)
    assert json.dumps(verdict.contract) == json.dumps(declared)
    assert from_message(Verdict, MESSAGES["Verdict"](), position=0).contract is None


def test_values_cannot_be_changed():
    labels = {"step": "1"}
    settings = Settings(labels=labels)
    labels["step"] = "2"
    assert settings.labels == {"step": "1"}
    with pytest.raises(TypeError):
        pickle.loads(pickle.dumps(settings)).labels["step"] = "3"
    with pytest.raises(dataclasses.FrozenInstanceError):
        Verdict(id="a", outcome=Outcome.FAIL).outcome = Outcome.PASS


def test_the_shared_descriptor_pool_is_left_to_others():
    with pytest.raises(KeyError):
        descriptor_pool.Default().FindMessageTypeByName("assay.v1.Verdict")
