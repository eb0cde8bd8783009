"""A Transformer that learns to translate from parallel text."""
