"""Review packs with a language model, and report the findings as SARIF."""
