"""A trace as one page of HTML. It has no script and loads nothing, and all text in it is escaped."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from html import escape
from importlib.resources import files

from tscript.tools.durations import duration
from tscript.tools.trace import Step, Trace
from tscript.writing.highlighting import as_html

_PAGE = """\
<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title} - tscript trace</title>
<style>{style}</style>
<nav>{links}<a href="#c"><span>C</span></a></nav>
<main><h1>{title}</h1><p>{summary}</p>
{sections}
<section id="c"><h2>C</h2>{c}</section></main>
</html>
"""
_CONTEXT_LINES = 3
_LONGEST_COMPARED = 2000  # comparing the words of longer lines would take too long
_WORD = re.compile(r"\w+|\W")


def page(title: str, trace: Trace) -> str:
    links, sections, changes = [], [], 0
    before: str | None = None  # the last text that there was
    for number, step in enumerate(trace.steps):
        state, name = _state(step, before), escape(step.name)
        time = "" if step.seconds is None else f'<small class="time">{duration(step.seconds)}</small>'
        heading = f"<h2>{name}{time}{_verdict(step, before)}</h2>"
        links.append(f'<a class="{state}" href="#step{number}"><span>{name}</span>{time}</a>')
        sections.append(
            f'<section class="{state}" id="step{number}">{heading}{"".join(_parts(step, before))}</section>'
        )
        if step.text is not None:
            changes += before not in (None, step.text)
            before = step.text
    return _PAGE.format(
        title=escape(title),
        style=files(__package__).joinpath("trace.css").read_text(encoding="utf-8"),
        links="\n".join(links),
        summary=" ".join(_summary(trace, changes)),
        sections="\n".join(sections),
        c="".join(_c_parts(trace)),
    )


def _state(step: Step, before: str | None) -> str:
    if step.fault:
        return "fault"
    return "same" if step.text == before else "changed"


def _summary(trace: Trace, changes: int) -> Iterator[str]:
    passes = sum(step.text is not None for step in trace.steps[1:])
    yield f"{changes} of {passes} passes changed the program."
    if seconds := sum(step.seconds or 0 for step in trace.steps):
        yield f"Lowering took {duration(seconds)}."
    yield f"Stages that failed: {len(trace.faults)}." if trace.faults else "Every stage reads back the same."


def _verdict(step: Step, before: str | None) -> str:
    if step.text is None:
        return '<small class="verdict">failed</small>'
    verdict = f'<small class="verdict">{"does not read back" if step.fault else "reads back"}</small>'
    return f"{verdict}<small>no change</small>" if step.text == before else verdict


def _c_parts(trace: Trace) -> Iterator[str]:
    if trace.c_remark:
        yield f'<pre class="remark">{escape(trace.c_remark)}</pre>'
    if trace.c is not None:
        yield f'<div class="code"><pre>{escape(trace.c)}</pre></div>'


def _parts(step: Step, before: str | None) -> Iterator[str]:
    if step.fault:
        yield f'<pre class="remark">{escape(step.fault)}</pre>'
    if step.notes:
        yield f"<ul>{''.join(f'<li>line {note.line}: {escape(note.text)}</li>' for note in step.notes)}</ul>"
    if step.text is None or step.text == before:
        return
    whole = f'<div class="code">{as_html(step.text)}</div>'
    if before is None:
        yield whole
    else:
        rows = "".join(_rows(before.split("\n"), step.text.split("\n")))
        yield f'<div class="code diff">{rows}</div><details><summary>The whole text</summary>{whole}</details>'


def _rows(old: Sequence[str], new: Sequence[str]) -> Iterator[str]:
    for group in SequenceMatcher(None, old, new).get_grouped_opcodes(_CONTEXT_LINES):
        yield f'<div class="gap">line {group[0][3] + 1}</div>'
        for tag, old_start, old_stop, start, stop in group:
            removed, added = old[old_start:old_stop], new[start:stop]
            if tag == "equal":
                kept = "\n".join([*added, ""])
                yield f'<div class="kept">{as_html(kept)}</div>'
                continue
            for element, lines, others in (("del", removed, added), ("ins", added, removed)):
                for position, line in enumerate(lines):
                    shown = _marked(line, others[position]) if len(lines) == len(others) else escape(line)
                    yield f"<{element}>{shown}\n</{element}>"


def _marked(line: str, other: str) -> str:
    """With a mark on the words that `other` lacks."""
    if len(line) + len(other) > _LONGEST_COMPARED:
        return escape(line)
    words = _WORD.findall(line)
    runs = SequenceMatcher(None, words, _WORD.findall(other), autojunk=False).get_opcodes()
    texts = ((tag, escape("".join(words[start:stop]))) for tag, start, stop, _, _ in runs)
    return "".join(text if tag == "equal" or not text.strip() else f"<mark>{text}</mark>" for tag, text in texts)
