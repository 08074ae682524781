"""The page that `trace` writes, as text and as a browser reads it."""

import shutil
import subprocess
from html.parser import HTMLParser
from pathlib import Path

import pytest

from tscript.lowering.pipeline import PASS_NAMES

MARKUP = "</pre><script>document.title = 1</script><img src=x> &amp;"
SCALE = f"""
@T.prim_func
def scale(A: T.Buffer((64,), "float32"), n: T.int32):
    assert n > 0, "{MARKUP}"
    for i in range(64):
        with T.block("A"):
            v = T.axis.spatial(64, i)
            A[v] = A[v] * 2
"""


class Page(HTMLParser):
    """The text inside each kind of element, by section."""

    def __init__(self, text):
        super().__init__()
        self.tags, self.open, self.sections = set(), [], [{}]
        self.feed(text)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.open += [tag] * (tag != "meta")
        self.sections += [{}] * (tag == "section")

    def handle_endtag(self, tag):
        assert self.open.pop() == tag

    def handle_data(self, data):
        for tag in set(self.open):
            self.sections[-1].setdefault(tag, []).append(data)

    @property
    def names(self):
        return [section["h2"][0] for section in self.sections[1:]]

    def text(self, name, tag="section"):
        return "".join(self.sections[1 + self.names.index(name)].get(tag, []))


def written():
    return Page(Path("trace.html").read_text(encoding="utf-8"))


def test_each_pass_has_its_changes_and_its_verdict(cli, write):
    assert cli("trace", write("k.py", SCALE)) == "wrote trace.html\n"
    page = written()
    assert page.names == ["source", *PASS_NAMES, "C"]
    assert all("sreads back" in page.text(name, "h2") for name in PASS_NAMES)  # after the unit of its time
    assert "no change" in page.text("lower_init")
    assert 'T.block("A")' in page.text("lower_blocks", "del") and "v: T.int32 = i" in page.text("lower_blocks", "ins")
    assert "line 5:" in page.text("schedule", "li")
    assert "kernel_scale(" in page.text("C")
    assert MARKUP in page.text("source") and not page.tags & {"script", "img"}


def test_a_refused_program_still_gets_its_page(cli, write):
    write("k.py", '@T.prim_func\ndef f(A: T.Buffer((4,), "int32")):\n    A[4] = 0\n')
    assert "FAILED" in cli("trace", "k.py", code=1)
    page = written()
    assert "k.py:3" in page.text(page.names[-2]) and "no C" in page.text("C")


def test_a_folder_of_dumps(cli, write):
    write("dumps/9_<b>First.py", SCALE)
    write("dumps/10_Broken.py", SCALE.replace("range(64)", "range(64"))
    write("dumps/11_Last.py", SCALE.replace("* 2", "* 3"))
    write("dumps/12_Gpu.py", SCALE.replace("A[v] * 2", "T.tvm_warp_activemask()"))
    write("dumps/notes.py", "x = 1\n")
    assert "FAILED 10_Broken" in cli("trace", "dumps", code=1)
    page = written()
    assert page.names == ["9_<b>First", "10_Broken", "11_Last", "12_Gpu", "C"]
    assert "failed" in page.text("10_Broken", "h2")
    assert page.text("11_Last", "mark") == "23"
    assert "cannot build 12_Gpu" in page.text("C") and "makes of 11_Last" in page.text("C")
    assert "kernel_scale(" in page.text("C")


def test_misuse(cli, write):
    assert "must end in .html" in cli("trace", write("k.py", SCALE), "-o", "k.py", code=2)
    assert "there is no @T.prim_func" in cli("trace", str(Path(write("empty/a.py", "")).parent), code=1)


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_script_text_stays_text_in_a_browser(cli, write, tmp_path):
    write("dumps/1_First.py", SCALE)
    write("dumps/2_Second.py", SCALE.replace("n > 0", "n > 1"))
    cli("trace", "dumps")
    # Chromium's sandbox does not start under root, as in a container.
    options = ["--headless", "--no-sandbox", "--disable-background-networking", f"--user-data-dir={tmp_path / 'user'}"]
    command = ["chromium", *options, "--dump-dom", (tmp_path / "trace.html").as_uri()]
    page = Page(subprocess.run(command, capture_output=True, encoding="utf-8", check=True, timeout=120).stdout)
    assert page.sections[0]["title"] == ["dumps - tscript trace"]
    assert not page.tags & {"script", "img"}
    assert all(MARKUP in page.text("2_Second", tag) for tag in ("del", "ins", "details"))
