"""Compile passes to vector code for this CPU, through LLVM."""
