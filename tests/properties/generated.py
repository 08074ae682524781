"""Seeded programs, and the long run over them: `python tests/properties/generated.py 50000`."""

import argparse
import multiprocessing
import re
import sys
import traceback
from collections import defaultdict
from functools import partial

from tscript import ScriptError, dialects
from tscript.testing import assert_roundtrip
from tscript.testing.generation.choices import SeededChoices
from tscript.testing.generation.context import Context
from tscript.testing.generation.functions import function, module

DIALECTS = ("classic", "tirx")


def program(seed, *, dialect="classic", buildable=False):
    context = Context(SeededChoices(seed), dialects.named(dialect), buildable)
    return module(context) if seed % 8 < 2 else function(context)


def check(seed, *, lowered=False):
    """A program round-trips in the dialect that it was made for, and in the other if that can express it."""
    own, other = DIALECTS[seed % 2], DIALECTS[1 - seed % 2]
    made = program(seed, dialect=own, buildable=lowered)
    assert_roundtrip(made, own, lowered=lowered)
    try:
        assert_roundtrip(made, other)
    except ScriptError as error:
        if other == "classic" or "cannot express" not in error.message:
            raise


def failure(seed, *, lowered):
    try:
        check(seed, lowered=lowered)
    except Exception as error:
        report = str(error) if isinstance(error, AssertionError | ScriptError) else traceback.format_exc(-4)
        kind = re.sub(r"`.*?`|\d+", "_", f"{type(error).__name__}: {error}".partition("\n")[0])
        return kind, seed, report
    return None


def main():
    parser = argparse.ArgumentParser(description="Round-trip many generated programs, on every core.")
    parser.add_argument("count", type=int)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--lowered", action="store_true", help="programs that lower, checked after every pass")
    parser.add_argument("--jobs", type=int)
    options = parser.parse_args()
    seeds = range(options.first, options.first + options.count)
    kinds = defaultdict(list)
    with multiprocessing.Pool(options.jobs) as pool:
        for kind, seed, report in filter(None, pool.imap(partial(failure, lowered=options.lowered), seeds, 50)):
            text = program(seed, dialect=DIALECTS[seed % 2], buildable=options.lowered).script()
            kinds[kind].append((len(text), seed, text, report))
    for failures in kinds.values():
        _, seed, text, report = min(failures)
        print(f"=== {len(failures)} like this; the smallest has the seed {seed}\n{text}\n{report}\n")
    print(f"{len(seeds)} programs, {sum(map(len, kinds.values()))} failures")
    return bool(kinds)


if __name__ == "__main__":
    sys.exit(main())
