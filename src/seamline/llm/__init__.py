"""One client for every server that speaks OpenAI's protocol."""

from seamline.llm.client import Client
from seamline.llm.endpoint import Endpoint
from seamline.llm.errors import EmptyReply, EndpointError, LLMError, PromptTooLong
from seamline.llm.replies import Reply, ToolCall

__all__ = [
    "Client",
    "EmptyReply",
    "Endpoint",
    "EndpointError",
    "LLMError",
    "PromptTooLong",
    "Reply",
    "ToolCall",
]
