"""The `semantic` strategy: chunks end where the topic changes. docs/semantic.md has the method."""

from typing import TYPE_CHECKING

from seamline.chunking.semantic.settings import SemanticSettings

if TYPE_CHECKING:
    from seamline.chunking.fitter import Seams
    from seamline.chunking.strategies import Job

__all__ = ["SemanticSettings", "propose"]


def propose(job: "Job") -> "Seams":
    """The strategy. Its imports wait until here, so that no other strategy pays for NumPy."""
    from seamline.chunking.semantic.seams import topic_seams
    from seamline.embedding import load_embedder

    return topic_seams(job, load_embedder(job.embedder), job.semantic or SemanticSettings())
