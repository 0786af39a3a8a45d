"""Tests of compiled functions. A package, so that its `support` does not hide the one above it."""
