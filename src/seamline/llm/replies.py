"""A model's answer, read from the protocol's JSON."""

import json
from dataclasses import dataclass
from typing import Any

from seamline.llm.errors import LLMError


@dataclass(frozen=True, slots=True)
class ToolCall:
    """`arguments` is the text that the model wrote. It should be a JSON object, but may not be."""

    id: str
    name: str
    arguments: str


@dataclass(frozen=True, slots=True)
class Reply:
    """`truncated` says that it was cut off. Token counts are the server's, or 0 if it gave none."""

    text: str
    tool_calls: tuple[ToolCall, ...] = ()
    truncated: bool = False
    prompt_tokens: int = 0
    completion_tokens: int = 0
    cached: bool = False

    def message(self) -> dict[str, Any]:
        """This reply as a message, to carry the conversation on."""
        message: dict[str, Any] = {"role": "assistant", "content": self.text}
        if self.tool_calls:
            message["tool_calls"] = [
                {
                    "id": call.id,
                    "type": "function",
                    "function": {"name": call.name, "arguments": call.arguments},
                }
                for call in self.tool_calls
            ]
        return message


def parse_reply(answer: Any, cached: bool = False) -> Reply:
    try:
        choice, usage = answer["choices"][0], answer.get("usage") or {}
        calls = choice["message"].get("tool_calls") or ()
        return Reply(
            text=_text(choice["message"].get("content") or ""),
            tool_calls=tuple(_tool_call(call, number) for number, call in enumerate(calls)),
            truncated=choice.get("finish_reason") in ("length", "model_length", "content_filter"),
            prompt_tokens=int(usage.get("prompt_tokens") or 0),
            completion_tokens=int(usage.get("completion_tokens") or 0),
            cached=cached,
        )
    except (LookupError, TypeError, AttributeError, ValueError, OverflowError):
        raise LLMError("the answer is not a chat completion: check the endpoint's URL") from None


def _text(content: Any) -> str:
    if isinstance(content, str):
        return content
    return "".join(part["text"] for part in content if part["type"] == "text")


def _tool_call(call: Any, number: int) -> ToolCall:
    arguments = call["function"].get("arguments") or "{}"
    if not isinstance(arguments, str):  # some servers send the object itself
        arguments = json.dumps(arguments)
    return ToolCall(
        str(call.get("id") or f"call_{number}"), str(call["function"]["name"]), arguments
    )
