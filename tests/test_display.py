"""A `Result` as text, as HTML and as a chart. What users wrote stays text in each."""

import io
import math
import re
import shutil
import warnings
from decimal import Decimal
from xml.etree import ElementTree

import pytest
import rmr

WORDS = ["<script>alert(1)</script>", "$x$", r"$\nonsense{$", r"\(y\)", "&amp;", '"><b>', "_a%", "Привет"]


@pytest.fixture
def pyplot():
    pytest.importorskip("matplotlib").use("agg")
    module = pytest.importorskip("matplotlib.pyplot")
    yield module
    module.close("all")


def pairs(records, *output, **options):
    return rmr.mapreduce(rmr.records(records), *output, reducer="first", workers=0, **options)


def tables(result):
    page = ElementTree.fromstring(result._repr_html_())
    assert not {"script", "img"} & {element.tag for element in page.iter()}
    return [
        [["".join(cell.itertext()) for cell in row] for row in one.iter("tr")] for one in page.iter("table")
    ]


def test_repr_shows_the_first_records():
    first, *rest = repr(pairs([(n, str(n)) for n in range(1500)])).split("\n  ")
    assert re.fullmatch(r"<rmr.Result: 1,500 records from mapreduce in [\d.]+ s>", first)
    assert rest == [*(repr((n, str(n))) for n in range(10)), "... and 1,490 more"]


def test_html_has_records_counters_and_phases():
    records, counters, phases = tables(pairs([("a", 1.5), (" ", None)]))
    assert records == [["key", "value"], ["' '", "None"], ["a", "1.5"]]
    assert ["map_input_records", "2"] in counters
    assert [phase for phase, _ in phases] == ["phase", "map", "reduce", "total"]


@pytest.mark.parametrize("word", WORDS)
def test_html_keeps_words_as_text(word, tmp_path):
    def mapper(_):
        rmr.context.count(word)
        return {word: word}

    result = rmr.map(rmr.records([0]), tmp_path / "<img src=x>", mapper=mapper, workers=0)
    records, counters, _ = tables(result)
    assert records == [[word], [word]] and [word, "1"] in counters
    pieces = ElementTree.fromstring(result._repr_html_()).itertext()
    assert all(len(piece) == 1 for piece in pieces if "$" in piece or "\\" in piece)


def test_large_and_unprintable_values_are_shown_safely():
    result = pairs(enumerate(["x" * 10**5, list(range(10**4)), 10**5000, "a\n\x1b[2J\udc80\u202e"]))
    assert tables(result)[0][4] == ["3", r"a\n\x1b[2J\udc80\u202e"]
    assert len(result._repr_html_().encode()) < 6000 and len(repr(result).encode()) < 500


def test_a_result_that_cannot_be_read_says_why(tmp_path):
    closed, replaced = pairs([(1, 2)]), pairs([(1, 2)], tmp_path / "out")
    closed.close()
    shutil.rmtree(tmp_path / "out")
    for result, why in ((closed, "is closed"), (replaced, "removed")):
        assert why in repr(result) and why in result._repr_html_()


def test_plot_draws_the_top_from_the_top_down(pyplot):
    axes = pairs([("a", 1), ("b", Decimal(3)), (("c", 1), 2.5), ("d", 0)]).plot(3)
    assert [text.get_text() for text in axes.get_yticklabels()] == ["b", "('c', 1)", "a"]
    assert [bar.get_width() for bar in axes.patches] == [3, 2.5, 1]
    assert axes.yaxis_inverted()


def test_plot_keeps_words_as_text(pyplot):
    axes, drawing = pairs([(word, 1) for word in WORDS]).plot(), io.StringIO()
    with pyplot.rc_context({"svg.fonttype": "none"}), warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)
        axes.figure.savefig(drawing, format="svg")
    assert set(WORDS) <= set(ElementTree.fromstring(drawing.getvalue()).itertext())


@pytest.mark.parametrize("values", [[], [None, math.nan, math.inf, -1]], ids=str)
def test_plot_on_given_axes_with_little_to_draw(values, pyplot):
    figure, axes = pyplot.subplots()
    assert pairs(enumerate(values)).plot(ax=axes) is axes
    figure.canvas.draw()
    assert [bar.get_width() for bar in axes.patches] == [0, -1, 0, 0][: len(values)]


@pytest.mark.parametrize("dtype", ["?", "u1", "f4"])
def test_plot_of_numpy_scalars(dtype, pyplot):
    values = pytest.importorskip("numpy").array([0, 1], dtype)
    assert [text.get_text() for text in pairs(enumerate(values)).plot().texts] == ["1", "0"]


def test_plot_needs_numbers(pyplot):
    with pytest.raises(TypeError, match="needs numbers as values, not 'x'"):
        pairs([("a", "x")]).plot()
    assert not pyplot.get_fignums()
