"""Seeded inputs, made on demand and kept."""

from .store import Store

__all__ = ["Store"]
