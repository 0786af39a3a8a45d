"""Lowers users' functions to the tree that src/compile runs. `job` is the way in."""
