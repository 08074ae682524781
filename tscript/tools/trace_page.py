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
    before: str | None = None
    for number, step in enumerate(trace.steps):
        changed = before is not None and step.text is not None and step.text != before
        state = "fault" if step.fault else "same" if step.text == before else "changed"
        time = "" if step.seconds is None else f'<small class="time">{duration(step.seconds)}</small>'
        links.append(f'<a class="{state}" href="#step{number}"><span>{escape(step.name)}</span>{time}</a>')
        heading = (
            f"<h2>{escape(step.name)}{time}{_verdict(step)}{'<small>no change</small>' * (step.text == before)}</h2>"
        )
        sections.append(
            f'<section class="{state}" id="step{number}">{heading}{"".join(_parts(step, before))}</section>'
        )
        before, changes = before if step.text is None else step.text, changes + changed
    c = f'<pre class="remark">{escape(trace.c_remark)}</pre>' * bool(trace.c_remark)
    c += "" if trace.c is None else f'<div class="code"><pre>{escape(trace.c)}</pre></div>'
    style = files(__package__).joinpath("trace.css").read_text(encoding="utf-8")
    parts = {"links": "\n".join(links), "sections": "\n".join(sections), "summary": _summary(trace, changes)}
    return _PAGE.format(title=escape(title), style=style, c=c, **parts)


def _summary(trace: Trace, changes: int) -> str:
    seconds = sum(step.seconds or 0 for step in trace.steps)
    passes = sum(step.text is not None for step in trace.steps[1:])
    return (
        f"{changes} of {passes} passes changed the program. "
        + (f"Lowering took {duration(seconds)}. " if seconds else "")
        + (f"Stages that failed: {len(trace.faults)}." if trace.faults else "Every stage reads back the same.")
    )


def _verdict(step: Step) -> str:
    text = "failed" if step.text is None else "does not read back" if step.fault else "reads back"
    return f'<small class="verdict">{text}</small>'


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
                yield f'<div class="kept">{as_html(chr(10).join(added) + chr(10))}</div>'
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
