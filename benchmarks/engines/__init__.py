"""How each engine does each job.

A setup takes its job first and the `Task` last, so that `functools.partial` makes it a `Setup`. It imports
its engine itself: a process then loads only the engine that it measures, and a missing one is skipped.
"""
