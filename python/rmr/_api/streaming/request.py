"""Turns Hadoop's properties into a job for the engine."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from rmr import _core
from rmr._api import builtin
from rmr._api.streaming import commands
from rmr._api.streaming.properties import INPUT, OUTPUT, Properties, key_spec
from rmr._api.streaming.shipping import Shipped, lay_out
from rmr._base.options import Options, is_url, location
from rmr._base.tally import Tally
from rmr._base.termination import Termination
from rmr._execute import driver
from rmr._execute.request import Request, Staged
from rmr._host.host import Host
from rmr._inputs.listing import as_list
from rmr._inputs.readers import Reader, lines
from rmr._storage import folders, globs
from rmr._storage.output import Output, Standard

if TYPE_CHECKING:
    from rmr._inputs.listing import Listing, One
    from rmr._results.result import Result

# The size of a block on a local disk, which caps a split.
_BLOCK_BYTES = 32 << 20
_CODECS = {"GzipCodec": "gzip", "ZStandardCodec": "zstd"}
_LIB = "org.apache.hadoop.mapred.lib."
REDUCES = "mapreduce.job.reduces"


def run(
    function: Any,
    input: Any,
    output: Any,
    given: dict[str, Any],
    files: Sequence[Any],
    archives: Sequence[Any],
    env: Mapping[str, str],
    config: Mapping[str, object],
    keywords: dict[str, Any],
) -> Result:
    properties = Properties(config)
    if "partitions" in keywords:
        properties[REDUCES] = str(keywords["partitions"])
    if given["reducer"] == "NONE":
        properties[REDUCES] = "0"
    keywords["partitions"] = max(properties.number(REDUCES, 1, least=0), 1)
    if properties.flag(OUTPUT + "compress", False):
        # Hadoop's default codec writes `.deflate` files, which few other tools read.
        properties.setdefault(OUTPUT + "compress.codec", "DefaultCodec")
        keywords["output_compression"] = _CODECS[properties.choice(OUTPUT + "compress.codec", *_CODECS)]
    options = Options(function, keywords)
    if options.max_bad_records:
        raise ValueError(
            "a command reads lines for itself, so max_bad_records does not apply; skip them there"
        )
    if "encoding" not in keywords and "errors" not in keywords:
        options.encoding = "unchecked"
    shipped = [
        Shipped(item, is_archive)
        for items, is_archive in ((files, False), (archives, True))
        for item in _listed(items)
    ]
    inputs = as_list(input)
    if not properties.flag(INPUT + "input.dir.recursive", False):
        if properties.flag(INPUT + "input.dir.nonrecursive.ignore.subdirs", False):
            inputs[:] = [_without_subdirectories(one) if isinstance(one, Reader) else one for one in inputs]
    with Termination(folders.remove_scratch), contextlib.ExitStack() as stack:

        def new_folder() -> str:
            folder = driver.open_scratch(options, options.storage_options)
            stack.callback(folder.remove)
            return str(folder.child("lines"))

        def as_file(one: One) -> One | Staged:
            """Records become one file, so that their splits do not depend on how they were stored."""
            if isinstance(one, Reader) and one.name == "lines" and options.limit is None:
                return one
            staged: Any = builtin.as_lines(one, function, keywords, Tally(), new_folder)
            return Staged(one, lambda: lines(stack.enter_context(staged.make()).files))

        return driver.run(
            _Streaming([*map(as_file, inputs)], given, properties, shipped, env), output, options
        )


def _listed(items: Any) -> list[Any]:
    return [items] if isinstance(items, str | os.PathLike) else list(items)


def _without_subdirectories(reader: Reader) -> Reader:
    paths: list[str] = []
    for path in reader.paths:
        for match in globs.expand(location("input", path)) or [path]:
            children = sorted(os.listdir(match)) if os.path.isdir(match) else None
            files = (os.path.join(match, name) for name in children or () if not globs.is_hidden(name))
            paths += [match] if children is None else filter(os.path.isfile, files)
    return lines(paths)


class _Streaming(Request):
    part_prefix = "part-"
    runs_commands = True
    scratch_folders = ("work", "shipped")

    def __init__(
        self,
        inputs: list[One | Staged],
        given: dict[str, Any],
        properties: Properties,
        shipped: list[Shipped],
        env: Mapping[str, str],
    ) -> None:
        self._properties, self._shipped, self._env = properties, shipped, env
        self._format = properties.choice(
            "mapred.input.format.class", "TextInputFormat", "KeyValueTextInputFormat", "NLineInputFormat"
        )
        output_format = properties.choice(
            "mapred.output.format.class", "TextOutputFormat", "LazyOutputFormat"
        )
        super().__init__("streaming", None, inputs)
        self.writes_empty_parts = output_format != "LazyOutputFormat"
        self._reduce = self._kind_of_reduce(given["reducer"])
        used = {"none": [], "aggregate": [], "identity": ["combiner"], "command": ["combiner", "reducer"]}[
            self._reduce
        ]
        self._commands = {
            role: commands.split(role, given[role])
            for role in ("mapper", *used)
            if given[role] not in (None, _LIB + "IdentityMapper", _LIB + "IdentityReducer")
        }
        self._protocol, self._keys = self._read_protocol(), self._read_keys()
        if "mapper" not in self._commands:
            self._use_identity_mapper()

    def arguments(self) -> object:
        shipped = [(item.path, item.name, item.is_archive) for item in self._shipped]
        return self._commands, self._reduce, dict(self._properties), shipped, dict(self._env), os.getcwd()

    def used_files(self) -> list[str]:
        words = (word for command in self._commands.values() for word in command)
        return [*(item.path for item in self._shipped), *filter(os.path.isfile, words)]

    def _kind_of_reduce(self, reducer: Any) -> str:
        if self._properties.number(REDUCES, 1, least=0) == 0:
            return "none"
        if reducer in (None, _LIB + "IdentityReducer"):
            return "identity"
        return "aggregate" if isinstance(reducer, str) and reducer.lower() == "aggregate" else "command"

    def _read_protocol(self) -> dict[str, Any]:
        properties = self._properties

        def cutter(stage: str, is_last: bool) -> tuple[bytes, int | None]:
            properties.choice(f"stream.{stage}.input", "text")
            form = properties.choice(f"stream.{stage}.output", "text", *(["keyonlytext"] if is_last else []))
            fields = properties.number(f"stream.num.{stage}.output.key.fields", 1, least=1)
            return properties.separator(
                f"stream.{stage}.output.field.separator"
            ), fields if form == "text" else None

        pair_separator = properties.separator("mapreduce.input.keyvaluelinerecordreader.key.value.separator")
        ignores_key = properties.flag("stream.map.input.ignoreKey", self._format == "TextInputFormat")
        return {
            "map_input": (pair_separator[:1], 1) if self._format == "KeyValueTextInputFormat" else None,
            "map_input_separator": None
            if ignores_key
            else properties.separator("stream.map.input.field.separator"),
            "map_output": cutter("map", is_last=self._reduce == "none"),
            "reduce_input_separator": properties.separator("stream.reduce.input.field.separator"),
            "reduce_output": cutter("reduce", is_last=True),
            "output_separator": properties.separator("mapreduce.output.textoutputformat.separator"),
        }

    def _read_keys(self) -> dict[str, Any]:
        properties = self._properties
        keys: dict[str, Any] = {"partitioner": None, "comparator": None}
        if (
            properties.choice("mapred.partitioner.class", "HashPartitioner", "KeyFieldBasedPartitioner")
            != "HashPartitioner"
        ):
            fields = properties.number("num.key.fields.for.partition", 0, least=0)
            by_options = properties.key_specs("mapreduce.partition.keypartitioner.options")
            keys["partitioner"] = [key_spec((1, 1), (fields, 0), "")] if fields else by_options
        comparator = properties.choice(
            "mapreduce.job.output.key.comparator.class", "Text$Comparator", "KeyFieldBasedComparator"
        )
        if comparator != "Text$Comparator" and self._reduce != "none":
            keys["comparator"] = properties.key_specs("mapreduce.partition.keycomparator.options") or None
        return {
            **keys,
            "separator": properties.separator("mapreduce.map.output.key.field.separator") or b"\t",
        }

    def _use_identity_mapper(self) -> None:
        """Each record's own key and value pass through `cat`, around a separator that no key holds."""
        if self._protocol["map_input"] is None and self._reduce != "none":
            raise ValueError("with no mapper, each line's key would be its offset; pass cat as the mapper")
        separator = (self._protocol["map_input"] or (b"\t",))[0]
        self._commands["mapper"] = ["cat"]
        self._protocol.update(map_input_separator=separator, map_output=(separator, 1))

    def kernel(
        self, listing: Listing, scratch: Any, output: Output | None, partitions: int
    ) -> tuple[_core.Kernel, int]:
        maps, properties = self._split(listing), self._properties
        directory = self._directory(scratch)
        job_id = f"local{int.from_bytes(os.urandom(3), 'big')}_0001"
        environment = self._environment(job_id, maps, listing.named, output)
        base_names, resolved = {item.given: item.name for item in self._shipped}, {}
        for role, (program, *arguments) in self._commands.items():
            command = [base_names.get(program, program), *arguments]
            resolved[role] = [
                *map(os.fsencode, commands.resolve(role, command, directory, self._env.get("PATH")))
            ]
        kernel = _core.Kernel(
            "streaming",
            launch={
                "directory": os.fsencode(directory),
                "environment": [
                    (os.fsencode(name), os.fsencode(value)) for name, value in environment.items()
                ],
                "job_id": job_id,
                "reporter_prefix": properties.get("stream.stderr.reporter.prefix", "reporter:").encode(),
                "ignores_status": not properties.flag("stream.non.zero.exit.is.failure", True),
            },
            mapper=resolved["mapper"],
            combiner=resolved.get("combiner"),
            reduce={"command": resolved["reducer"]} if self._reduce == "command" else self._reduce,
            protocol=self._protocol,
            keys=self._keys,
        )
        return kernel, maps if self._reduce == "none" else partitions

    def _split(self, listing: Listing) -> int:
        """Returns the number of map tasks."""
        properties, sources = self._properties, listing.sources
        for name in sources.names():
            if name.lower().endswith((".deflate", ".snappy", ".lz4")):
                raise ValueError(
                    f"{name} is in a Hadoop codec that rmr does not read; convert it to .gz or .zst"
                )
        if by_lines := self._format == "NLineInputFormat":
            size = properties.number("mapreduce.input.lineinputformat.linespermap", 1, least=1)
        else:
            goal = (sources.stored_bytes or 0) // max(properties.number("mapreduce.job.maps", 1, least=0), 1)
            size = max(properties.number(INPUT + "split.minsize", 1, least=0), min(goal, _BLOCK_BYTES), 1)
        maps = sources.split_as_hadoop(Host(listing.storage_options, {}), size, by_lines)
        if self._reduce == "none" and maps > _core.MAX_PARTITIONS:
            raise ValueError(
                f"a job with no reducers writes a part for each of its {maps} splits, "
                f"and {_core.MAX_PARTITIONS} is the limit"
            )
        return maps

    def _directory(self, scratch: Any) -> str:
        """Where the commands run."""
        if not self._shipped:
            return os.getcwd()
        if is_url(scratch.path):
            raise ValueError(
                "shipped files need a tmp_dir on a file system that every node mounts, not a URL"
            )
        directory: str = scratch.make("shipped")
        lay_out(directory, self._shipped)
        return directory

    def _environment(
        self, job_id: str, maps: int, inputs: list[str], output: Output | None
    ) -> dict[str, str]:
        def uri(path: str) -> str:
            return path if is_url(path) else f"file:{path}"

        properties = self._properties
        properties.setdefault(REDUCES, "1")
        properties.update({"mapreduce.job.id": f"job_{job_id}", "mapreduce.job.maps": str(maps)})
        # The system refuses to start a process with a variable over 128 KB.
        properties[INPUT + "inputdir"] = ",".join(map(uri, inputs))[: 32 << 10]
        if output and not isinstance(output, Standard):
            properties[OUTPUT + "outputdir"] = uri(output.path)
            properties["mapreduce.task.output.dir"] = uri(output.folder)
        return {
            **properties.as_environment(),
            "HADOOP_ROOT_LOGGER": "",
            **{name: str(value) for name, value in self._env.items()},
        }
