"""The retriever and its passages as DSPy's own parts, and MLflow, read them."""

from importlib.util import find_spec

import dspy
import pytest

from goodmem_dspy import GoodMemError, GoodMemRM
from scripted import DSPY_3, calling, last_prompt
from testkit import UNKNOWN_ID, pdf, python


@pytest.fixture
def rm(store, tmp_path):
    (tmp_path / "terms.pdf").write_bytes(pdf("The cat sat."))
    store.sync(tmp_path / "terms.pdf", collection="c")
    return GoodMemRM(store)


def test_as_a_tool_it_shows_a_model_only_its_query(rm):
    tool = dspy.Tool(rm)
    assert (tool.name, list(tool.args)) == ("goodmem_retrieve", ["query"])
    assert "api_key" not in tool.desc
    with dspy.context(lm=(lm := calling(("goodmem_retrieve", {"query": "cat"})))):
        dspy.ReAct("question -> answer", tools=[tool])(question="?")
    assert "The cat sat." in last_prompt(lm)


def test_passages_added_together_are_still_passages(rm, store):
    partial = GoodMemRM(store, reranker_id=UNKNOWN_ID)("cat")
    for both in (rm("cat") + partial, [*rm("cat")] + partial, sum([rm("cat"), partial], [])):  # noqa: RUF005, RUF017
        assert (both.texts, both.partial) == (["The cat sat."] * 2, True)


def test_passages_become_documents_to_cite(rm):
    if DSPY_3:
        [document] = rm("cat").documents
        assert (document.data, document.title) == ("The cat sat.", "terms.pdf, p. 1")
    else:
        with pytest.raises(GoodMemError, match="no Document"):
            _ = rm("cat").documents


@pytest.mark.skipif(not DSPY_3, reason="MLflow no longer traces this DSPy")
def test_mlflows_judges_get_the_text_and_the_source(rm, space, tmp_path):
    if not find_spec("mlflow"):
        pytest.skip("MLflow needs a later Python")
    code = f"""
import os
del os.environ["OTEL_SDK_DISABLED"]  # The trace goes to a local folder.
os.environ["MLFLOW_ALLOW_FILE_STORE"] = "true"
import mlflow
from mlflow.genai.utils.trace_utils import extract_retrieval_context_from_trace
from goodmem_dspy import GoodMemRM

mlflow.set_tracking_uri({tmp_path.as_uri()!r} + "/mlruns")
mlflow.dspy.autolog()
GoodMemRM({space!r})("cat")
mlflow.flush_trace_async_logging()
trace = mlflow.get_trace(mlflow.get_last_active_trace_id())
print(*extract_retrieval_context_from_trace(trace).values())
"""
    assert python(code, cwd=tmp_path) == "[{'content': 'The cat sat.', 'doc_uri': 'terms.pdf'}]\n"
