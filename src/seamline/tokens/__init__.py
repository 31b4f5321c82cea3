"""The unit of size: tokenizers count a text, and rulers size any span of one."""

from seamline.tokens.loading import TokenizerSpec, load_tokenizer
from seamline.tokens.ruler import Ruler
from seamline.tokens.tokenizer import Tokenizer

__all__ = ["Ruler", "Tokenizer", "TokenizerSpec", "load_tokenizer"]
