"""Pools that run trials: on Ray, or in this process under the same contract."""
