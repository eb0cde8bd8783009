"""Compile passes to Triton kernels."""
