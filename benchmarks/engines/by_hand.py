"""What an expert writes with the standard library: forked workers, no garbage collector, all in memory."""

import gc
import heapq
import multiprocessing
import pickle
from collections import defaultdict, deque
from collections.abc import Callable, Iterable
from functools import partial
from multiprocessing.pool import Pool
from multiprocessing.synchronize import Barrier
from typing import Any

from ..jobs import MapReduce
from ..task import CORES, Run, Task
from .splits import Split, splitter
from .text_output import write_pairs

Groups = dict[Any, Any]
Mapper = Callable[[Any], Iterable[Any]]


def _pool() -> Pool:
    gc.disable()
    return multiprocessing.get_context("fork").Pool(CORES)


def _largest(mapper: Mapper, records: Iterable[Any]) -> Groups:
    best: Groups = {}
    for record in records:
        for key, value in mapper(record):
            if key not in best or value > best[key]:
                best[key] = value
    return best


def _group(job: MapReduce, split: Split) -> Groups:
    if job.reducer is max:
        return _largest(job.mapper, split())
    mapper, groups = job.mapper, defaultdict(int if job.additive else list)
    if job.additive:
        for record in split():
            for key, value in mapper(record):
                groups[key] += value
    else:
        for record in split():
            for key, value in mapper(record):
                groups[key].append(value)
    return groups


def _reduce(job: MapReduce, parts: Iterable[Groups]) -> list[tuple[Any, Any]]:
    if job.reducer is max:
        return sorted(_largest(dict.items, parts).items())
    reducer, merged = job.reducer, defaultdict(int if job.additive else list)
    for part in parts:
        for key, value in part.items():
            merged[key] += value
    if job.additive:
        return [(key, merged[key]) for key in sorted(merged)]
    return [(key, reducer(key, merged[key])) for key in sorted(merged)]


def _group_into_shards(job: MapReduce, split: Split) -> list[bytes]:
    shards: list[Groups] = [{} for _ in range(CORES)]
    for key, value in _group(job, split).items():
        shards[hash(key) % CORES][key] = value
    return [pickle.dumps(shard, pickle.HIGHEST_PROTOCOL) for shard in shards]


def _reduce_shard(job: MapReduce, pickles: Iterable[bytes]) -> list[tuple[Any, Any]]:
    return _reduce(job, map(pickle.loads, pickles))


def _discard(mapper: Mapper, split: Split) -> None:
    deque(map(mapper, split()), maxlen=0)


def _map_to_text(mapper: Mapper, split: Split) -> bytes:
    return "".join([f"{key}\t{value}\n" for line in split() for key, value in mapper(line)]).encode()


def pooled(job: MapReduce, task: Task) -> Run:
    """Maps in a pool and reduces in the parent."""
    splits = splitter(job.reader, task.input, 16)

    def run() -> None:
        with _pool() as pool:
            write_pairs(_reduce(job, pool.imap_unordered(partial(_group, job), splits())), task)

    return run


def sharded(job: MapReduce, task: Task) -> Run:
    """Maps and reduces in a pool; the parent passes pickles on unopened."""
    splits = splitter(job.reader, task.input, 8)

    def run() -> None:
        with _pool() as pool:
            mapped = pool.map(partial(_group_into_shards, job), splits(), chunksize=1)
            shards = [[part[index] for part in mapped] for index in range(CORES)]
            reduced = pool.map(partial(_reduce_shard, job), shards, chunksize=1)
            write_pairs(heapq.merge(*reduced), task)

    return run


def floor(job: MapReduce, task: Task) -> Run:
    """The mapper alone on every core, with its pairs thrown away."""
    splits = splitter(job.reader, task.input, 4)

    def run() -> None:
        with _pool() as pool:
            pool.map(partial(_discard, job.mapper), splits(), chunksize=1)

    return run


def _loop_when_told(mapper: Mapper, splits: list[Split], barrier: Barrier) -> None:
    try:
        lines = [line for split in splits for line in split()]
        barrier.wait()  # Loaded.
        barrier.wait()  # The clock runs.
        for line in lines:
            mapper(line)
        barrier.wait()
    except BaseException:
        barrier.abort()
        raise


def bare_loop(mapper: Mapper, task: Task) -> Run:
    """The mapper alone: each core loops over its share of the lines, which it has read beforehand."""
    gc.disable()
    context, splits = multiprocessing.get_context("fork"), splitter("lines", task.input, 1)()
    barrier = context.Barrier(CORES + 1)
    for first in range(CORES):
        arguments = mapper, splits[first::CORES], barrier
        context.Process(target=_loop_when_told, args=arguments, daemon=True).start()
    barrier.wait()
    return lambda: (barrier.wait(), barrier.wait())


def map_only(mapper: Mapper, task: Task) -> Run:
    splits = splitter("lines", task.input, 4)

    def run() -> None:
        with _pool() as pool, task.part().open("wb") as file:
            file.writelines(pool.imap(partial(_map_to_text, mapper), splits()))

    return run


def sort_by(key: Callable[[str], Any], task: Task) -> Run:
    """`sorted` in one process."""
    splits = splitter("lines", task.input, 16)
    gc.disable()

    def run() -> None:
        lines = sorted((line for split in splits() for line in split()), key=key)
        task.part().write_text("\n".join(lines) + "\n", "utf-8")

    return run
