"""Writes random mappers and reducers. Variables keep to a type, so that most records succeed.

In a rule, `<int>` is an expression of that type and `<@int>` is a variable. `$i` and `$j` are new integer
variables, and `$s` a new string; only the holes marked as `<int+>` see them.

Every program ends, in little memory: `while` counts its turns, containers grow only behind a test of their
length, stored text and lists are clipped, and a function calls only those defined before it.
"""

import random
import re
import textwrap

HOLE = re.compile(r"<(@?)([a-z]+)(\+?)>")
PREFIXES = {
    "int": "n", "float": "x", "str": "s", "ints": "ns", "strs": "ws", "dict": "d", "set": "u", "pair": "p",
    "grid": "m", "any": "v", "lazy": "g", "func": "f",
}  # fmt: skip


def rules(text):
    """Rules are separated by ` ¦ ` or by lines."""
    return [rule for line in text.strip().splitlines() for rule in line.strip().split(" ¦ ")]


LEAVES = {
    "int": rules("0 ¦ 1 ¦ 2 ¦ 3 ¦ (-1) ¦ (-7) ¦ 10 ¦ 255 ¦ LIMIT"),
    "float": rules("0.5 ¦ (-0.0) ¦ 2.5 ¦ 0.1 ¦ (-3.75) ¦ 1e16 ¦ 1e-05"),
    "str": rules("'' ¦ 'a' ¦ 'b a' ¦ ' 12 ' ¦ 'é' ¦ 'To,be' ¦ '-3'"),
    "ints": rules("[3, 1, 2] ¦ [0] ¦ [5, -5, 5, 8] ¦ list(PRIMES)"),
    "strs": rules("['b', 'a'] ¦ ['é', '', '7']"),
    "dict": rules("{} ¦ {'b': 2, 'a': 1} ¦ dict(TABLE)"),
    "set": rules("set() ¦ {1, 2, 3}"),
    "pair": rules("(1, 'a') ¦ (0, '')"),
    "grid": rules("[[1], [2, 3]] ¦ ([[0]] * 2)"),
    "any": rules("None ¦ True ¦ 1 ¦ 1.0 ¦ 'a' ¦ ()"),
    "bool": rules("True ¦ False"),
    "lazy": rules("iter([1, 2, 3]) ¦ (k * k for k in range(4))"),
    "func": rules("abs ¦ (lambda k: k + 1)"),
    "small": rules("0 ¦ 1 ¦ 2 ¦ 3 ¦ -1 ¦ -2"),
    "index": rules("0 ¦ 0 ¦ -1 ¦ -1 ¦ 1"),
    "divisor": rules("2 ¦ 3 ¦ 7 ¦ -2 ¦ -5"),
    "sep": rules("' ' ¦ ',' ¦ 'a' ¦ 'é' ¦ ', '"),
    "slice": rules("1: ¦ :2 ¦ :-1 ¦ -2: ¦ ::-1 ¦ ::2 ¦ 1:4 ¦ : ¦ 3:0:-2"),
    "cmp": rules("< ¦ <= ¦ == ¦ != ¦ > ¦ >="),
    "op": rules("+ ¦ - ¦ + ¦ - ¦ & ¦ | ¦ ^"),
    "setop": rules("| ¦ & ¦ - ¦ ^"),
    "best": rules("min ¦ max"),
    "case": rules("lower ¦ upper ¦ strip ¦ lstrip ¦ rstrip ¦ title ¦ capitalize ¦ swapcase"),
    "test": rules("isdigit ¦ isalpha ¦ isalnum ¦ isspace ¦ islower ¦ isupper"),
    "error": rules("ValueError ¦ KeyError ¦ IndexError ¦ ZeroDivisionError ¦ TypeError"),
    "caught": rules("ValueError ¦ LookupError ¦ ArithmeticError ¦ (ValueError, KeyError) ¦ Exception"),
}

BRANCHES = {
    "int": rules("""
        (<int> <op> <int>) ¦ (<int> <op> <int>) ¦ (<int> % 100 * <int>) ¦ (<int> // <divisor>) ¦ (-<int>)
        (<int> % <divisor>) ¦ (<int> // (<int> or 1)) ¦ (<int> >> 1) ¦ (<int> << 3) ¦ (~<int>) ¦ abs(<int>)
        ((<int> % 9) ** 2) ¦ len(<str>) ¦ len(<ints>) ¦ len(<dict>) ¦ len(<set>) ¦ sum(<ints>) ¦ int(<bool>)
        <best>(<int>, <int>) ¦ <best>(<ints>, default=<int>) ¦ <ints>[<index>] ¦ <pair>[0] ¦ round(<float>)
        int(<float>) ¦ <str>.find(<sep>) ¦ <str>.count(<sep>) ¦ <ints>.count(<int>) ¦ sum(<dict>.values())
        <dict>.get(<str>, <int>) ¦ TABLE.get(<str>, 0) ¦ (<int> if <bool> else <int>) ¦ (<int> or <int>)
        (<int> and <int>) ¦ <func>(<int>) ¦ next(<lazy>, <int>) ¦ sum(<lazy>)
        sum(<int+> for $i in <ints> if <bool+>) ¦ sum(<bool+> for $s in <strs>) ¦ (<bool> + <int>)
        <best>(<ints> or [0], key=lambda $i: <int+>) ¦ <@dict>.pop(<str>, <int>) ¦ ord((<str> + 'z')[0])
        divmod(<int>, <divisor>)[<index>]
    """),
    "float": rules("""
        (<float> + <float>) ¦ (<float> - <int>) ¦ (<float> * <float>) ¦ (<int> / <divisor>) ¦ (-<float>)
        (<float> / (<float> or 2.0)) ¦ (<float> // <divisor>) ¦ (<float> % <divisor>) ¦ float(<int>)
        abs(<float>) ¦ round(<float>, <small>) ¦ <best>(<float>, <float>) ¦ (<float> if <bool> else <int>)
        sum($i / 10 for $i in <ints>) ¦ sum([<float>, <float>, <float>]) ¦ math.sqrt(abs(<float>))
    """),
    "str": rules("""
        (<str> + <str>) ¦ (<str> * <small>) ¦ <str>[<slice>] ¦ <str>[<int>:<int>] ¦ <str>.<case>()
        <str>.<case>() ¦ <str>.strip(<sep>) ¦ <str>.replace(<sep>, <sep>) ¦ <sep>.join(<strs>) ¦ str(<int>)
        str(<float>) ¦ repr(<str>) ¦ str(<ints>) ¦ str(<@any>) ¦ <strs>[<index>] ¦ <pair>[1] ¦ <str>.zfill(4)
        <str>.partition(<sep>)[<index>] ¦ <str>.ljust(3, '.') ¦ (<str> or <str>)
        f"{<@str>}:{<@int>}" ¦ f"{<@float>:.2f}|{<@int>:04d}" ¦ f"{<@str>!r:>6}{<@int>:,}" ¦ f"{<@pair>}"
        ('%s=%d' % (<str>, <int>)) ¦ '{}/{:5}'.format(<float>, <str>) ¦ <best>(<strs>, key=len, default='')
        ''.join(<str+> for $s in <str>[:4] if <bool+>) ¦ <sep>.join(map(str, <ints>)) ¦ chr(97 + <int> % 200)
        (<str> if <bool> else <str>)
    """),
    "bool": rules("""
        (<int> <cmp> <int>) ¦ (<int> <cmp> <int>) ¦ (<int> <cmp> <float>) ¦ (<str> <cmp> <str>) ¦ (not <any>)
        (<int> <cmp> <int> <cmp> <int>) ¦ (<ints> <cmp> <ints>) ¦ (<pair> <cmp> <pair>) ¦ (<set> <cmp> <set>)
        (<any> == <any>) ¦ (<str> in <str>) ¦ (<int> in <ints>) ¦ (<str> not in <dict>) ¦ (<int> in <set>)
        (<int> in <lazy>) ¦ (<bool> and <bool>) ¦ (<bool> or <bool>) ¦ (<@any> is None) ¦ <str>.<test>()
        <str>.startswith(<sep>) ¦ <str>.endswith(('a', <sep>)) ¦ any(<bool+> for $i in <ints>) ¦ all(<lazy>)
        isinstance(<@any>, (int, str)) ¦ (<@ints> is <@ints>) ¦ bool(<ints>) ¦ (<int> % 2 == 0)
    """),
    "ints": rules("""
        [<int>, <int>] ¦ [*<ints>, <int>] ¦ (<ints> + <ints>) ¦ <ints>[<slice>] ¦ (<ints> * 2) ¦ sorted(<set>)
        sorted(<ints>, reverse=<bool>) ¦ sorted(<ints>, key=lambda $i: <int+>) ¦ list(range(<int> % 5))
        [<int+> for $i in <ints>] ¦ [<int+> for $i in <ints> if <bool+>] ¦ [<int+> for $s in <strs>]
        [<int+> for $i, $j in zip(<ints>, <ints>)] ¦ [<int+> for $i in <ints>[:3] for $j in range($i % 3)]
        [<int+> for $i, $s in enumerate(<strs>, <small>)] ¦ list(<lazy>) ¦ list(reversed(<ints>))
        list(<dict>.values()) ¦ <grid>[<index>] ¦ (<ints> or <ints>) ¦ <ints>.copy()
        [call() for call in [lambda: <int+> for $i in <ints>]]
    """),
    "strs": rules("""
        <str>.split() ¦ <str>.split(<sep>) ¦ <str>.rsplit(<sep>, 1) ¦ <str>.split(None, 1) ¦ [<str>, <str>]
        list(<str>[:4]) ¦ sorted(<strs>) ¦ sorted(set(<strs>)) ¦ list(<dict>) ¦ (<strs> + <strs>)
        <strs>[<slice>] ¦ [<str+> for $s in <strs> if <bool+>] ¦ list(filter(None, <strs>))
        sorted(<strs>, key=lambda $s: (<int+>, <str+>), reverse=<bool>)
    """),
    "dict": rules("""
        {<str>: <int>, <str>: <int>} ¦ {<str+>: <int+> for $s in <strs>} ¦ dict(zip(<strs>, <ints>))
        {**<dict>, <str>: <int>} ¦ (<dict> | <dict>) ¦ dict.fromkeys(<strs>, <int>) ¦ <dict>.copy()
        {$s: <int+> for $s, $i in <dict>.items() if <bool+>} ¦ dict(sorted(<dict>.items()))
    """),
    "set": rules("set(<ints>) ¦ {<int>, <int>} ¦ (<set> <setop> <set>) ¦ {<int+> for $i in <ints>}"),
    "pair": rules("(<int>, <str>) ¦ <best>(<pair>, <pair>) ¦ (<pair>[:1] + (<str>,))"),
    "grid": rules("[<ints>, <ints>] ¦ ([<ints>] * 2) ¦ [<ints+> for $i in range(2)] ¦ sorted(<grid>)"),
    "any": rules("""
        <int> ¦ <float> ¦ <str> ¦ <bool> ¦ <ints> ¦ <strs> ¦ <dict> ¦ <pair> ¦ <grid> ¦ <dict>.get(<str>)
        (<int> and <str>) ¦ (<float> if <bool> else None) ¦ tuple(<ints>) ¦ list(<dict>.items())
    """),
    "lazy": rules("""
        (<int+> for $i in <ints>) ¦ (<int+> for $i in <@ints> if <bool+>) ¦ iter(<@ints>) ¦ reversed(<@ints>)
        map(lambda $i: <int+>, <ints>) ¦ filter(lambda $i: <bool+>, <ints>) ¦ (<int+> for $i in <lazy>)
    """),
    "func": rules("(lambda $i: <int+>) ¦ (lambda $i, $j=<int>: <int+>)"),
    "risky": rules("""
        int(<str>) ¦ <ints>[<int>] ¦ <dict>[<str>] ¦ (<int> // <int>) ¦ <ints>.index(<int>) ¦ max(<ints>)
        <@ints>.pop() ¦ int(float(<str>)) ¦ (<@any> + 1) ¦ <str>.index(<sep>) ¦ len(<@any>) ¦ next(<lazy>)
    """),
}

SIMPLE = rules(r"""
    <@int> = <int> ¦ <@int> <op>= <int> ¦ <@int> //= <divisor> ¦ <@int> *= <divisor> ¦ <@float> = <float>
    <@float> += <float> ¦ <@str> = <str>[:30] ¦ <@str> += <str>[:2] ¦ <@ints> = <ints>[:8] ¦ <@ints> = <@ints>
    <@strs> = [w[:12] for w in <strs>[:6]] ¦ <@dict> = <@dict> ¦ <@set> = set(<ints>[:6]) ¦ <@lazy> = <lazy>
    <@dict> = {w[:12]: k for w, k in list(<dict>.items())[:6]} ¦ <@pair> = <int>, <str>[:9] ¦ <@func> = <func>
    <@any> = <@ints> ¦ <@any> = <float> ¦ <@any> = <dict>.get(<str>) ¦ <@any> = <str>[:5] ¦ <@lazy> = <lazy>
    <@int>, <@int> = <int>, <int> ¦ <@int>, <@str> = <@pair> ¦ <@int>, *<@ints> = <ints>[:8] + [<int>]
    *<@ints>, <@int> = <int>, <int>, <int> ¦ <@int>, (<@int>, <@str>) = <int>, <@pair>
    <@ints> = <@ints> = [<int>] ¦ <@grid> = [<@ints>, <@ints>] ¦ <@ints> = <@grid>[<index>]
    <@grid>[<index>] = <@ints> ¦ <@ints>[<index>] = <int> ¦ <@ints>[<index>] += <int> ¦ <@ints>.sort()
    <@strs>.sort(key=len, reverse=<bool>) ¦ del <@ints>[2:] ¦ <@ints>[1:] = [<int>] ¦ <@set>.discard(<int>)
    <@set> &= <set> ¦ if len(ns0) < 9: ns0.append(<int>) ¦ if len(ns1) < 9: ns1 += <ints>[:2]
    if len(ns0) < 9: ns0.insert(<small>, <int>) ¦ if len(ns1) < 9: ns1.extend(<ints>[:3])
    if len(m0[0]) < 9: m0[0].append(<int>) ¦ if len(ws0) < 9: ws0.append(<str>[:9])
    if len(d0) < 9: d0[<str>[:9]] = <int> ¦ if len(d1) < 9: d1[s0] = d1.get(s0, 0) + <int>
    if len(d0) < 9: d0.setdefault(<@str>, <int>) ¦ if len(d1) < 9: d1.update(a=<int>)
    if len(u0) < 9: u0.add(<int>) ¦ if (n1 := <int>) > 2: n0 -= n1
    <@int> = <@int> = <int> ¦ <@ints>.reverse() ¦ if len(ns0) > 1: ns0.pop(0) ¦ if s1 in d0: del d0[s1]
    if s0 in d0: d0[s0] += 1
""")
COMPOUND = rules(r"""
    if <bool>:<block> ¦ if <any>:<block>\nelse:<block> ¦ if <bool>:<block>\nelif <bool>:<block>\nelse:<block>
    for $i in <@ints>:<loop+> ¦ for $i in <ints>[:5]:<loop+>\nelse:<block> ¦ for $s in <strs>[:4]:<loop+>
    for $i in range(<int> % 5):<loop+> ¦ for $i, $s in enumerate(<str>[:4]):<loop+>
    for $s, $i in <@dict>.items():<loop+> ¦ for $i, $j in zip(<@ints>, <lazy>):<loop+>
    $w = 0\nwhile $w < 4 and <bool>:\n    $w += 1<loop>\nelse:<block>
    $w = 3\nwhile True:\n    $w -= 1\n    if $w < 0: break<loop>
    try:\n    <@int> = <risky><block>\nexcept <caught>:<block>\nexcept Exception:<block>
    try:<block>\n    <@int> += <risky>\nexcept:<block>\nelse:<block> ¦ try:<block>\nfinally:<block>
    try:\n    <@int> = <risky>\nexcept Exception:<block>\nelse:<block>\nfinally:<block>
    try:\n    if <bool>: raise <error>(<str>)<block>\nexcept <caught>:<block>\nexcept Exception:\n    pass
    try:\n    raise ValueError(<@str>)\nexcept ValueError as error:\n    <@str> = str(error)
    try:\n    <@int>, <@int> = <ints>\nexcept ValueError:<block>
    if <bool>: $w = <int>\ntry:\n    <@int> = $w\nexcept NameError:<block>
    def $w($i):\n    nonlocal n0\n    n0 += 1\n    return <int+>\n<@func> = $w
    for $i in <@lazy>:<loop+>
""")
COMPOUND.append(
    "try:\n    try:\n        <@int> = <risky>\n    except <caught>:\n        n0 += 1\n        raise\n"
    "    finally:\n        n1 -= 1\nexcept Exception:<block>"
)
RARE = rules("if <int> % 7 == 3: raise <error>('no') ¦ assert <int> != 2, <str> ¦ <@int> = <risky>")

HEADER = "import math\nLIMIT = 5\nPRIMES = (2, 3, 5)\nTABLE = {'a': 1, 'é': -4, '': 9}\n"
STATE = "(n0, n1, x0, s0, s1, ns0, ns1, ws0, d0, d1, u0, p0, m0, v0)"
# Each function binds n0, s0 and ns0 from its arguments, and the others from those.
LOCALS = {
    "n1": ("int", "len(s0)", "n0 % 4", "0"),
    "x0": ("float", "n0 / 4", "0.0", "len(ns0) * 0.1"),
    "s1": ("str", "s0[:1]", "'a'", "str(n0)"),
    "ns1": ("ints", "ns0", "ns0[:]", "[n0, 1]"),
    "ws0": ("strs", "s0.split(' ')", "[s0, s1]"),
    "d0": ("dict", "{s1: n0}", "dict(TABLE)"),
    "d1": ("dict", "d0", "{}"),
    "u0": ("set", "set(ns0)", "{1}"),
    "p0": ("pair", "(n0, s0)"),
    "m0": ("grid", "[ns0, ns1]", "[[n0]] * 2"),
    "v0": ("any", "None", "n0", "s0"),
    "g0": ("lazy", "iter(ns0)", "(k + n1 for k in ns1)"),
    "f0": ("func", "lambda k: k - n1", "abs"),
}


class Writer:
    """Writes one program. A scope maps each variable's name to its type."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.branches = {kind: list(some) for kind, some in BRANCHES.items()}
        self.serial = 0
        self.exits = []

    def fill(self, rule, scope, depth, looping=False):
        inner = dict(scope)
        for mark, kind in (("$i", "int"), ("$j", "int"), ("$s", "str"), ("$w", None)):
            if mark in rule:
                self.serial += 1
                rule = rule.replace(mark, name := f"{mark[1]}_{self.serial}")
                inner[name] = kind

        def hole(match):
            variable, kind, sees = match.groups()
            if variable:
                # A comprehension's or loop's own variable is never a target.
                return self.random.choice(
                    [name for name in scope if name[:-1] == PREFIXES[kind]] or ["iter(())"]
                )
            if kind in ("block", "loop"):
                return self.block(inner if sees else scope, depth - 1, looping or kind == "loop")
            if sees:
                # Code that runs later could otherwise reach itself through these.
                usable = {name: one for name, one in inner.items() if one not in ("func", "lazy")}
                return self.expression(kind, usable, min(depth, 2))
            return self.expression(kind, scope, min(depth, 2))

        return HOLE.sub(hole, rule.replace(r"\n", "\n"))

    def expression(self, kind, scope, depth):
        choose, chance = self.random.choice, self.random.random
        if kind == "risky" or (kind in self.branches and depth > 0 and chance() < 0.65):
            return self.fill(choose(self.branches[kind]), scope, depth - 1)
        names = [name for name, one in scope.items() if one == kind or (kind, one) == ("bool", "int")]
        if names and chance() < 0.8:
            name = names[-1] if chance() < 0.3 else choose(names)
            return f"({name} % 2 == 1)" if kind == "bool" else name
        return choose(LEAVES[kind])

    def statement(self, scope, depth, looping):
        draw, choose = self.random.random(), self.random.choice
        if depth > 0 and draw < 0.4:
            return self.fill(choose(COMPOUND), scope, depth, looping)
        if looping and draw > 0.88:
            rule = choose(["if <bool>: break", "if <bool>: continue", "continue", "break"])
        elif 0.4 < draw < 0.55:
            rule = choose(self.exits)
        else:
            rule = choose(RARE if 0.55 < draw < 0.57 else SIMPLE)
        return self.fill(rule, scope, 2)

    def block(self, scope, depth, looping=False, most=2):
        count = self.random.randint(1 + most // 3, most)
        lines = [self.statement(scope, depth, looping) for _ in range(count)]
        return "\n" + textwrap.indent("\n".join(lines), "    ")

    def function(self, head, first, exits, last, depth, most):
        scope = {"n0": "int", "s0": "str", "ns0": "ints", **{name: one[0] for name, one in LOCALS.items()}}
        start = [*first, *(f"{name} = {self.random.choice(one[1:])}" for name, one in LOCALS.items())]
        self.exits = exits
        body = self.block(scope, depth, most=most)
        return f"\ndef {head}:\n    " + "\n    ".join(start) + f"{body}\n    {self.fill(last, scope, 2)}\n"

    def helpers(self):
        text, first = "", ["s0 = s0[:20]"]
        if self.random.random() < 0.4:
            head = "helper(n0, ns0, s0='a b')"
            text += self.function(head, first, ["if <bool>: return <int>"], "return <int>", 1, 3)
            self.branches["int"] += ["helper(<int>, <@ints>)", "helper(<int>, s0=<str>, ns0=<@ints>)"] * 2
        if self.random.random() < 0.3:
            exits = ["yield <int>", "yield from <ints>[:2]", "if <bool>: return"]
            text += self.function("produce(n0, ns0, s0)", first, exits, "yield <int>", 1, 3)
            self.branches["lazy"] += ["produce(<int>, <@ints>, <str>)"] * 3
            self.branches["ints"] += ["list(produce(<int>, <@ints>, <str>))"] * 2
        return text

    def program(self, role):
        if role == "mapper":
            head, first = "mapper(record)", ["key, n0, s0, ns0 = record"]
        else:
            head = "reducer(key, values)"
            first = ["n0, s0 = values[0]", "ns0 = [number for number, _ in values]"]
        style = self.random.choice(["yield", "yield", "collect", "return"])
        if style == "yield":
            exits = ["yield key, <any>", "yield key, <@ints>", "yield key, <@dict>", "if <bool>: return"]
            exits, last = exits + exits[:2], f"yield key, {STATE}"
        elif style == "collect":
            first.append("out = []")
            exits, last = (
                ["out.append((key, <any>))", "out.append((key, <@ints>))"],
                f"return out + [(key, {STATE})]",
            )
        else:
            exits, last = ["if <bool>: return key, <any>"], f"return key, {STATE}"
        return HEADER + self.helpers() + self.function(head, first, exits, last, 3, 6)


def program(seed, role):
    """Defines `mapper((key, int, str, ints))`, or `reducer(key, values)` of `(int, str)` values."""
    return Writer(seed).program(role)
