"""Whose data a retriever searches, when it is built on a store, copied or assigned to."""

import copy

import dspy
import pytest

from goodmem_dspy import GoodMemInputError, GoodMemRM
from testkit.server import RERANKER_ID


@pytest.fixture
def tenants(store):
    made = {name: store.where({"tenant": name}) for name in "ab"}
    for name, tenant in made.items():
        tenant.add(f"cat of {name}")
    return made


@pytest.mark.parametrize("clone", [copy.copy, copy.deepcopy])
def test_assignment_to_a_copy_takes_effect_there_alone(server, space, tenants, clone):
    rm = GoodMemRM(space, metadata_filter={"tenant": "a"}, cache_ttl=60)
    assert rm("cat").texts == ["cat of a"]
    other = clone(rm)
    other.metadata_filter = {"tenant": "b"}
    assert other("cat").texts == ["cat of b"]
    other.reranker_id = RERANKER_ID
    assert other("cat")[0].score_kind == "reranker"
    other.space_ids = server.add_space()
    assert (other("cat").texts, rm("cat").texts) == ([], ["cat of a"])


def test_a_filter_is_the_retrievers_own_copy(space, tenants):
    mapping = {"tenant": "a"}
    rm = GoodMemRM(space, metadata_filter=mapping)
    mapping["tenant"] = "b"
    assert rm("cat").texts == ["cat of a"]
    rm.metadata_filter["tenant"] = "b"
    assert rm("cat").texts == ["cat of b"]


def test_a_filter_changed_in_place_to_an_equal_value_of_another_type_takes_effect(store, space):
    store.add([("cat of one", {"tenant": 1}), ("cat of true", {"tenant": True})])
    rm = GoodMemRM(space, metadata_filter={"tenant": 1})
    assert rm("cat").texts == ["cat of one"]
    rm.metadata_filter["tenant"] = True
    assert rm("cat").texts == ["cat of true"]


def test_a_stores_filter_stays_until_another_store_is_assigned(tenants):
    rm = GoodMemRM(tenants["a"])
    rm.metadata_filter = None
    with pytest.raises(GoodMemInputError, match="can only narrow"):
        rm.metadata_filter = {"tenant": "b"}
    assert rm("cat").texts == ["cat of a"]
    rm.space_ids = tenants["b"]
    assert rm("cat").texts == ["cat of b"]


@pytest.mark.parametrize(
    ("name", "value"),
    [("api_key", "other"), ("client", None), ("reranker_id", "x"), ("k", 0), ("strict", "false")],
)
def test_an_assignment_that_cannot_work_raises_and_changes_nothing(tenants, name, value):
    rm = GoodMemRM(tenants["a"])
    with pytest.raises((AttributeError, GoodMemInputError), match=name):
        setattr(rm, name, value)
    assert rm("cat").texts == ["cat of a"]


def test_a_store_excludes_connection_options(store):
    with pytest.raises(GoodMemInputError, match="give api_key to the store"):
        GoodMemRM(store, api_key="other")


def test_a_min_score_that_cannot_apply_says_so(store):
    with pytest.warns(UserWarning, match="min_score is ignored"):
        GoodMemRM(store, min_score=0.5)


def test_dspys_examples_can_be_stored(store):
    store.add([dspy.Example(text="cat", id=1).with_inputs("text")], key="id")
    assert [(d.content, d.metadata) for d in store.documents()] == [("cat", {"id": 1})]
    with pytest.raises(GoodMemInputError, match=r"row\['answer'\]"):
        store.add([dspy.Example(question="Why?", answer="Because it is so.")])
