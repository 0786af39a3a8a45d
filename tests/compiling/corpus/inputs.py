"""Seeded inputs for the corpus, with some text that is not ASCII and some broken lines."""

import csv
import io
import json
import random
from datetime import datetime, timedelta
from pathlib import Path

import rmr

LINES = 600
START = datetime(2023, 12, 20)
WORDS = """the of and a to in is it was for on that with as not river Market stone level noon listen silent
enlist night thing running jumped cities good great bad awful happy don't well-known data engine London
Paris NASA 1984 3.5 quickly windows""".split()
FOREIGN = ["café", "naïve", "Zürich", "señor", "москва", "東京", "🙂", "l’été"]
NAMES = ["ann", "Bob", "chen", "Dara", "émile", "Femi", "gus", "Hana"]
CITIES = ["Oslo", "Lima", "São Paulo", "Pune", "New York", "Kraków"]
PAGES = ["/", "/search", "/item", "/item", "/cart", "/checkout", "/help"]
AGENTS = [
    "Mozilla/5.0 (Windows NT 10.0) Chrome/120.0",
    "Mozilla/5.0 (iPhone) Safari/17.1",
    "Bingbot/2.0",
    "-",
]


def _when(rng, days=90):
    return START + timedelta(seconds=rng.randrange(days * 86400))


def _someone(rng, size):
    return rng.randrange(max(1, size // 15))


def _dirty(rng, line, share=0.06):
    return rng.choice(["", "# rotated", "???", line[: len(line) // 4]]) if rng.random() < share else line


def _sentence(rng):
    words = [rng.choice(FOREIGN if rng.random() < 0.02 else WORDS) for _ in range(rng.randint(3, 12))]
    return " ".join(word + rng.choice([""] * 12 + [",", ".", "!", " "]) for word in words)


def _row(*cells):
    text = io.StringIO()
    csv.writer(text, lineterminator="").writerow(cells)
    return text.getvalue()


def prose(rng, index, size):
    return rng.choice([_sentence(rng)] * 8 + ["", f"  <p>{_sentence(rng)} &amp; <b>more</b></p>"])


def docs(rng, index, size):
    return f"doc{index}\t{_sentence(rng)}"


def access(rng, index, size):
    who, status = _someone(rng, size), rng.choice([200] * 6 + [301, 304, 404, 500])
    path = rng.choice(PAGES + ["/img/logo.PNG", "/app.js", f"/user/{who}/posts", "/menü"])
    query = rng.choice(["", "", f"?q={rng.choice(WORDS)}+caf%C3%A9&page={rng.randint(1, 3)}"])
    referrer = rng.choice(["-", "https://www.example.org/a?b=1", "http://News.example.com:8080/"])
    return _dirty(
        rng,
        f"10.{who % 3}.{who // 250 % 250}.{who % 250} - - [{_when(rng, 5):%d/%b/%Y:%H:%M:%S} "
        f'{rng.choice(["+0000", "-0700"])}] "{rng.choice(["GET", "GET", "POST"])} {path}{query} HTTP/1.1" '
        f'{status} {"-" if status == 304 else rng.randrange(50000)} "{referrer}" "{rng.choice(AGENTS)}"',
    )


def app(rng, index, size):
    level, part = rng.choice(["INFO", "INFO", "WARN", "ERROR"]), rng.choice(["db", "auth", "api.v2"])
    fields = f"user={rng.choice(NAMES)} took={rng.randrange(900)}ms id=0x{rng.getrandbits(24):x}"
    return _dirty(rng, f"{_when(rng, 2)},{rng.randrange(1000):03} {level} [{part}] request done {fields}")


def clicks(rng, index, size):
    return f"u{_someone(rng, size)}\t{1_700_000_000 + rng.randrange(40_000)}\t{rng.choice(PAGES)}"


def readings(rng, index, size):
    heat = rng.choice(["N/A", "", "-9999"]) if rng.random() < 0.3 else round(rng.gauss(8, 12), 1)
    return f"ST{_someone(rng, size):03},{_when(rng, 800).date()},{heat},{rng.randint(10, 100)}"


def points(rng, index, size):
    return " ".join(f"{rng.gauss(index % 3 * 4, 1.5):.3f}" for _ in range(3))


def edges(rng, index, size):
    return f"{_someone(rng, size)} {_someone(rng, size)}"


def adjacency(rng, index, size):
    links = ",".join(f"n{rng.randrange(size)}" for _ in range(rng.randrange(5)))
    return f"n{index}\t{rng.random():.4f}\t{links}"


def cells(rng, index, size):
    return f"{rng.choice('AB')},{rng.randrange(6)},{rng.randrange(6)},{rng.randint(-9, 9)}"


def baskets(rng, index, size):
    return ", ".join(rng.choices(["milk", "Eggs", "tea", "rice", "jam", "crème"], k=rng.randint(1, 5)))


def people(rng, index, size):
    born = (_when(rng, 20_000) - timedelta(days=27_000)).date()
    return f"{index}|{rng.choice(NAMES)} {rng.choice(NAMES)}son|{rng.choice(CITIES)}|{born}"


def payments(rng, index, size):
    cents = rng.randrange(300_000)
    amount = rng.choice(["${:,.2f}", "{:.2f}", "({:.2f})", " {:.2f} "]).format(cents / 100)
    when = _when(rng).strftime(rng.choice(["%Y-%m-%d", "%Y-%m-%d", "%d/%m/%Y", "%b %d %Y"]))
    amount = "pending" if rng.random() < 0.05 else amount
    return f"{_someone(rng, size) * 2}|{when}|{amount}|{rng.choice(['USD', 'eur', 'GBP'])}"


def orders(rng, index, size):
    if index == 0:
        return "id,customer,placed,city,product,qty,price,note"
    product = rng.choice(["Tea", "Mug, large", 'Pan 12"', "Crêpe mix", "lamp"])
    quantity, price = rng.choice([1, 1, 2, 3, 12, ""]), f"{rng.randrange(50, 9000) / 100:.2f}"
    note = rng.choice(["", "", "gift", "RUSH; call first"])
    return _row(index, _someone(rng, size), _when(rng), rng.choice(CITIES), product, quantity, price, note)


def posts(rng, index, size):
    post = {
        "id": index,
        "user": {
            "name": rng.choice(NAMES),
            "followers": rng.randrange(5000),
            "geo": rng.choice([None, {"city": rng.choice(CITIES)}]),
        },
        "created": f"{_when(rng).isoformat()}{rng.choice(['Z', '+02:00', '-05:00'])}",
        "text": f"{_sentence(rng)} #{rng.choice(WORDS)} @{rng.choice(NAMES)}",
        "likes": rng.choice([None, rng.randrange(100), rng.randrange(10)]),
    }
    if rng.random() < 0.7:
        post["items"] = [
            {"sku": f"k{rng.randrange(20)}", "price": rng.randrange(999) / 10}
            for _ in range(rng.randrange(4))
        ]
    return json.dumps(post, ensure_ascii=index % 2 == 0)


def broken_posts(rng, index, size):
    return _dirty(rng, posts(rng, index, size), 0.3)


# A name is one of these, read as lines, or with `.csv` or `.jsonl` after it to choose that reader.
MAKERS = {
    make.__name__: make
    for make in (
        prose,
        docs,
        access,
        app,
        clicks,
        readings,
        points,
        edges,
        adjacency,
        cells,
        baskets,
        people,
        payments,
        orders,
        posts,
        broken_posts,
    )
}


def reader(name, folder, scale=1):
    """An input of `LINES * scale` lines. Its file is kept in `folder`."""
    stem, _, form = name.partition(".")
    size = max(2, round(LINES * scale))
    path = Path(folder, f"{stem}-{size}.txt")
    if not path.exists():
        rng = random.Random(stem)
        path.write_text("".join(MAKERS[stem](rng, index, size) + "\n" for index in range(size)), "utf-8")
    return getattr(rmr, form)(path) if form else path
