"""The unit of size: tokenizers count a text, and rulers size any span of one."""

from seamline.tokens.loading import DEFAULT_TOKENIZER, TokenizerSpec, load_tokenizer
from seamline.tokens.ruler import Ruler
from seamline.tokens.tokenizer import Tokenizer

__all__ = ["DEFAULT_TOKENIZER", "Ruler", "Tokenizer", "TokenizerSpec", "load_tokenizer"]
