"""Cut code and text at its seams for language models."""
