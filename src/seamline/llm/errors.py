"""The ways in which a request fails, told apart by what the caller can do next."""

from seamline.errors import InputError


class LLMError(InputError):
    """This request failed, after any retries. Other requests may succeed."""


class PromptTooLong(LLMError):
    """The request does not fit the model's context window. A part of it may."""


class EmptyReply(LLMError):
    """The model answered with neither text nor a tool call."""


class EndpointError(LLMError):
    """No request can succeed: the server is unreachable, or refuses the key, URL or model."""
