"""A short run of the property test. `make long-test` has the long one."""

import pytest

from tscript.schedule.primitives import kinds
from tscript.schedule.steps import PRIMITIVES
from tscript.testing.schedules import NAMES, campaign


@pytest.mark.slow
def test_each_step_is_refused_or_keeps_the_results():
    tally = campaign(range(4 * len(NAMES)))
    assert not tally.failures, next(iter(tally.failures.values()))
    assert sum(not tally.accepted[name] for name in NAMES) <= 3, tally.accepted


def test_it_tries_every_primitive_that_moves_or_changes_a_statement():
    others = {name for name in PRIMITIVES.keys() - set(NAMES) if not name.startswith(("get_", "sample_"))}
    assert others == {"work_on", "annotate", "unannotate", "enter_postproc", "begin_plan"}


def test_it_sees_a_step_that_is_wrongly_accepted(monkeypatch):
    monkeypatch.setattr(kinds, "require_independent", lambda site: None)
    assert any(campaign([seed]).failures for seed in range(NAMES.index("vectorize"), 2000, len(NAMES)))
