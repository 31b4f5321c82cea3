"""Write a trained table as a Model2Vec folder, with what our own fast reader needs."""

import hashlib
import json
from dataclasses import asdict
from pathlib import Path

import numpy as np
from safetensors.numpy import save

from seamline.embedding.native import FORMAT, SETTINGS_KEY, VOCABULARY_FILE
from seamline.embedding.wordlist import listing
from seamline.embedding.words import tokenizer_json
from seamline.training.embedder.model import Student
from seamline.training.embedder.settings import Settings


def export(student: Student, tokens: list[str], settings: Settings, folder: Path) -> None:
    """Rows become int8. Each has its own scale, which is folded into its tokens' weights."""
    rows, mapping = student.rows.detach().cpu().numpy(), student.mapping.cpu().numpy()
    scales = np.abs(rows).max(axis=1) / 127
    weights = student.weights().detach().cpu().numpy() * scales[mapping]
    tensors = {
        "embeddings": np.round(rows / scales[:, None]).astype(np.int8),
        "mapping": mapping.astype(np.min_scalar_type(-len(rows))),
        "weights": weights.astype(np.float32),
    }
    files = {
        "model.safetensors": save(tensors),
        VOCABULARY_FILE: listing(tokens),
        "tokenizer.json": json.dumps(
            tokenizer_json(tokens), ensure_ascii=False, separators=(",", ":")
        ).encode(),
    }
    config = {
        "model_type": "model2vec",
        "architectures": ["StaticModel"],
        "hidden_dim": rows.shape[1],
        "embedding_dtype": "int8",
        "normalize": True,
        "max_length": None,
        SETTINGS_KEY: {
            "format": FORMAT,
            "digest": hashlib.sha256(b"".join(files.values())).hexdigest()[:16],
            "name_share": settings.name_share,
            "training": asdict(settings),
        },
    }
    files["config.json"] = json.dumps(config, indent=2).encode() + b"\n"
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        # Replaced rather than overwritten: a running process may have the old table mapped.
        partial = folder / f"{name}.partial"
        partial.write_bytes(content)
        partial.replace(folder / name)
