"""How a job's functions ran, as `Result.explain` words it."""

from __future__ import annotations


class Verdict:
    """Why a function is interpreted, if it is; and else the `gaps` in it, which CPython does when they are
    reached.
    """

    def __init__(self, refusal: str | None, gaps: list[str]) -> None:
        self.refusal, self.gaps = refusal, gaps


class Explanation:
    def __init__(self) -> None:
        # By each callable's number: what to call it, and what it is called on.
        self.functions: dict[int, tuple[str, str]] = {}
        self.verdicts: dict[int, Verdict] = {}
        # How often CPython did a call over, by callable and cause.
        self.redone: dict[tuple[int, str], int] = {}
        # For each input of which only some columns were read, their names.
        self.columns: dict[int, list[str]] = {}
        # Empty if the job did not run.
        self.place = ""
        # Whether the output was reused, or else why the job ran and what it went on from.
        self.reuse = ""

    def summary(self) -> str:
        """One line, which is empty if the job has no functions."""
        if not self.functions:
            return ""
        compiled = sum(self._verdict(number).refusal is None for number in self.functions)
        redone = sum(self.redone.values())
        return (
            f"{compiled} of {_counted(len(self.functions), 'function')} compiled"
            + (f", {_counted(redone, 'call')} redone by CPython" if redone else "")
            + ("; see explain()" if redone or compiled < len(self.functions) else "")
        )

    def _verdict(self, number: int) -> Verdict:
        return self.verdicts.get(number) or Verdict("it was never called", [])

    def __str__(self) -> str:
        lines = [*filter(None, [self.reuse])]
        if not self.place:
            return self.reuse
        for number, (name, unit) in self.functions.items():
            verdict = self._verdict(number)
            lines.append(f"{name}: {'interpreted' if verdict.refusal else 'compiled'}")
            lines += [f"  because of {verdict.refusal}"] if verdict.refusal else []
            lines += [f"  left to CPython when it is reached: {gap}" for gap in dict.fromkeys(verdict.gaps)]
            causes = {cause: count for (own, cause), count in self.redone.items() if own == number}
            if causes:
                commonest = max(sorted(causes), key=causes.__getitem__)
                lines.append(
                    f"  CPython redid {_counted(sum(causes.values()), unit)}, most often for {commonest}"
                )
        read = [
            f"{', '.join(names) or 'none'} of input {index}" for index, names in sorted(self.columns.items())
        ]
        return "\n".join([*lines, f"columns read: {'; '.join(read) or 'all'}", f"ran {self.place}"])


def _counted(count: int, unit: str) -> str:
    return f"{count:,} {unit}{'' if count == 1 else 's'}"
