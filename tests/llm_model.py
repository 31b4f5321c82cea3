"""Convert SmolLM2-135M-Instruct to llama.cpp's format, once, with NumPy and no torch."""

import json
import os
from pathlib import Path

import gguf
import numpy as np
from huggingface_hub import hf_hub_download
from platformdirs import user_cache_path

REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"


def smollm_gguf():
    path = user_cache_path("seamline-tests", ensure_exists=True) / "smollm2-135m-q8_0.gguf"
    if not path.exists():
        draft = path.with_suffix(f".{os.getpid()}.tmp")
        _convert(draft)
        draft.replace(path)
    return path


def _convert(path):
    config = _json("config.json")
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    _add_tokenizer(writer, config)

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    head_size = config["hidden_size"] // config["num_attention_heads"]
    for name, weights in _tensors():
        if ".q_proj." in name or ".k_proj." in name:
            # Rotary pairs are half a head apart in transformers, and adjacent in llama.cpp.
            halves = weights.reshape(-1, 2, head_size // 2, weights.shape[1])
            weights = halves.swapaxes(1, 2).reshape(weights.shape)
        kind = gguf.GGMLQuantizationType["Q8_0" if weights.ndim == 2 else "F32"]
        name = names.get_name(name, try_suffixes=(".weight",))
        writer.add_tensor(name, gguf.quantize(weights, kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _add_tokenizer(writer, config):
    tokenizer = _json("tokenizer.json")
    vocabulary, merges = tokenizer["model"]["vocab"], tokenizer["model"]["merges"]
    special = {token["content"] for token in tokenizer["added_tokens"]}
    tokens = sorted(vocabulary, key=vocabulary.get)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType["CONTROL" if t in special else "NORMAL"] for t in tokens]
    )
    writer.add_token_merges([pair if isinstance(pair, str) else " ".join(pair) for pair in merges])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(_json("tokenizer_config.json")["chat_template"])


def _tensors():
    """NumPy has no bfloat16, which is the upper half of a float32."""
    data = np.memmap(hf_hub_download(REPOSITORY, "model.safetensors"), mode="r")
    body = 8 + int.from_bytes(data[:8], "little")
    for name, about in json.loads(bytes(data[8:body])).items():
        if name != "__metadata__":
            assert about["dtype"] == "BF16"
            start, end = about["data_offsets"]
            upper = np.asarray(data[body + start : body + end]).view("<u2").astype(np.uint32)
            yield name, (upper << 16).view(np.float32).reshape(about["shape"])


def _json(name):
    return json.loads(Path(hf_hub_download(REPOSITORY, name)).read_bytes())
