"""The protocol, against llama.cpp."""

import json

import pytest
from llm_servers import LLAMA_CONTEXT, LLAMA_MODEL

from seamline.llm import Client, Endpoint, EndpointError, PromptTooLong, Reply, ToolCall


@pytest.fixture
def client(llama_server):
    with Client(Endpoint(llama_server, LLAMA_MODEL)) as client:
        yield client


def ask(text):
    return [{"role": "user", "content": text}]


def test_the_model_answers(client):
    reply = client.chat(ask("What is the capital of France?"), max_tokens=16, seed=1)
    assert "Paris" in reply.text
    assert reply.prompt_tokens > 8 and 0 < reply.completion_tokens <= 16


def test_a_reply_cut_at_max_tokens_says_so(client):
    reply = client.chat(ask("Write a long story about a ferry."), max_tokens=3)
    assert reply.truncated and reply.text


def test_a_prompt_past_the_context_window(client):
    with pytest.raises(PromptTooLong):
        client.chat(ask("tide " * 2 * LLAMA_CONTEXT))


def test_a_schema_shapes_the_reply(client):
    properties = {"safe": {"type": "boolean"}}
    schema = {"type": "object", "properties": properties, "required": ["safe"]}
    schema["additionalProperties"] = False
    form = {"type": "json_schema", "json_schema": {"name": "verdict", "schema": schema}}
    reply = client.chat(ask("Is water safe? Answer in JSON."), response_format=form)
    assert json.loads(reply.text).keys() == {"safe"}


def test_a_conversation_with_a_tool_call_is_accepted(client):
    call = Reply("", (ToolCall("call_0", "tide", "{}"),))
    result = {"role": "tool", "tool_call_id": "call_0", "content": "The tide is high."}
    tool = {"name": "tide", "description": "The tide.", "parameters": {"type": "object"}}
    messages = [*ask("How is the tide?"), call.message(), result]
    reply = client.chat(messages, tools=[{"type": "function", "function": tool}], max_tokens=8)
    assert reply.completion_tokens > 0


def test_embeddings_go_through_post(client):
    answer = client.post("embeddings", {"model": LLAMA_MODEL, "input": ["ebb", "flood"]})
    assert [len(row["embedding"]) for row in answer["data"]] == [576, 576]


def test_a_wrong_path_is_the_endpoints_fault(llama_server):
    client = Client(Endpoint(llama_server + "/nowhere", LLAMA_MODEL))
    with client, pytest.raises(EndpointError, match="check the URL"):
        client.chat(ask("Hello"))
