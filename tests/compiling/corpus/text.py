"""Cleaning and counting text."""

import re
import string
from collections import Counter

from .job import map_only, mapreduce, sort_by

STOPWORDS = frozenset("the of and a to in is it".split())
NO_PUNCT = str.maketrans("", "", string.punctuation)
SENTIMENT = {"good": 1, "great": 2, "happy": 1.5, "bad": -1, "awful": -2.5}


def clean_words(line):
    words = line.translate(NO_PUNCT).lower().split()
    return [(w, 1) for w in words if w not in STOPWORDS and not w.isdigit()]


def strip_html(line):
    import re

    text = re.sub(r"<[^>]+>", " ", line)
    for entity, char in {"&amp;": "&", "&lt;": "<", "&gt;": ">"}.items():
        text = text.replace(entity, char)
    text = " ".join(text.split())
    if text:
        return text[0].upper() + text[1:]


class NGrams:
    token = re.compile(r"[\w']+")

    def __init__(self, n, lower=True):
        self.n = n
        self.lower = lower

    def tokens(self, line):
        return self.token.findall(line.lower() if self.lower else line)

    def __call__(self, line):
        toks = ["<s>"] + self.tokens(line) + ["</s>"]
        for i in range(len(toks) - self.n + 1):
            yield tuple(toks[i : i + self.n - 1]), toks[i + self.n - 1]


def stem(word):
    for suffix, new in (("ies", "y"), ("ing", ""), ("ed", ""), ("ly", ""), ("s", "")):
        if word.endswith(suffix) and len(word) - len(suffix) >= 3:
            return word[: -len(suffix)] + new
    return word


def anagrams(line):
    for w in filter(str.isalpha, line.lower().split()):
        yield "".join(sorted(w)), w


def anagram_groups(key, words):
    uniq = sorted(set(words))
    if len(uniq) > 1:
        yield uniq[0], ", ".join(uniq[1:])


def sentiment(line):
    score, negate = 0, False
    for raw in line.split():
        w = raw.strip(string.punctuation).casefold()
        if w in ("not", "don't"):
            negate = True
            continue
        score += SENTIMENT.get(w, 0) * (-1 if negate else 1)
        negate = False
    return ("pos" if score > 0 else "neg" if score < 0 else "neutral"), score


def slug(line):
    plain = line.encode("ascii", "ignore").decode().lower()
    s = "".join(c if c.isalnum() else "-" for c in plain)
    while "--" in s:
        s = s.replace("--", "-")
    return s.strip("-")[:40] or None


def readability(line):
    sentences = [s for s in re.split(r"[.!?]+\s*", line) if s]
    words = line.split()
    if len(words) == 0:
        return
    syllables = sum(max(1, len(re.findall("[aeiouy]+", w, re.IGNORECASE))) for w in words)
    ease = 206.835 - 1.015 * len(words) / max(len(sentences), 1) - 84.6 * (syllables / len(words))
    return int(ease // 10) * 10, 1


JOBS = {
    "clean-words": mapreduce("prose", clean_words, lambda w, counts: sum(counts)),
    "strip-html": map_only("prose", strip_html),
    "next-word": mapreduce("prose", NGrams(2), lambda k, ws: Counter(ws).most_common(2)),
    "stems": mapreduce("prose", lambda s: ((stem(w), 1) for w in re.findall(r"\w+", s.lower())), sum),
    "anagrams": mapreduce("prose", anagrams, anagram_groups),
    "sentiment": mapreduce("prose", sentiment, "mean"),
    "slugs": map_only("prose", slug),
    "readability": mapreduce("prose", readability, sum),
    "letters": mapreduce("prose", lambda line: Counter(c for c in line.upper() if c.isalpha()).items(), sum),
    "by-length": sort_by("prose", lambda s: (-len(s.split()), s.strip().lower())),
}
