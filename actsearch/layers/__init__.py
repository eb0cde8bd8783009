"""Expressions as torch modules, on plain torch operations or on generated kernels."""
