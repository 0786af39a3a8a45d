"""Times rmr beside its peers: `python -m benchmarks --help`."""
