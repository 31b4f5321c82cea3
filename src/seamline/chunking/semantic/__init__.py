"""The `semantic` strategy: chunks end where the topic changes. docs/semantic.md has the method."""

from seamline.chunking.semantic.settings import SemanticSettings

__all__ = ["SemanticSettings"]
