"""Texts to vectors: the shipped model, Model2Vec, ONNX, sentence-transformers, or an endpoint."""

from seamline.embedding.base import Embedder, Vectors, passage
from seamline.embedding.specs import EmbedderSpec, load_embedder

__all__ = ["Embedder", "EmbedderSpec", "Vectors", "load_embedder", "passage"]
