"""Chunking and indexing on Ray Data, and the same step for pipelines of your own."""

from seamline.integrations.ray.batches import ChunkBatch

__all__ = ["ChunkBatch"]
