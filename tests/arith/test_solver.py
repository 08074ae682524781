"""The solver's answers against enumeration. Its constraints are Python too, but for `=`."""

import random
from itertools import product

from tscript.arith import solver

UNKNOWNS = [f"x{number}" for number in (0, 1, 10, 11)]


def comparison(dice, unknowns):
    terms = " + ".join(f"{dice.randint(1, 3)}*{name}" for name in dice.choices(unknowns, k=2))
    return f"{terms} {dice.choice(('<', '>=', '=', '!='))} {dice.randint(0, 9)}"


def constraint(dice):
    unknowns = dice.choice((UNKNOWNS[:2], UNKNOWNS[2:], UNKNOWNS[1:3]))
    shape = dice.choice(("{}", "{} or {}", "{} and ({} or {})"))
    return shape.format(*(comparison(dice, unknowns) for _ in range(3)))


def test_it_agrees_with_enumeration():
    dice, answers = random.Random(0), []
    for _ in range(200):
        constraints = [constraint(dice) for _ in range(dice.randint(1, 6))]
        holds = eval(f"lambda {', '.join(UNKNOWNS)}: ({') and ('.join(constraints)})".replace(" = ", " == "))
        answers.append(any(holds(*values) for values in product(range(4), repeat=len(UNKNOWNS))))
        bounds = [f"0 <= {name} <= 3" for name in UNKNOWNS]
        assert solver.is_satisfiable([*bounds, *constraints]) is answers[-1], constraints
    assert 40 < sum(answers) < 160


def test_alternatives_that_do_not_matter_are_not_multiplied_out():
    chain = [f"x{at + 1} = x{at} + 1 or x{at + 1} = x{at} + 2" for at in range(20)]
    apart = [f"x{at} < 0 or x{at} > 1" for at in range(30, 60)]
    assert solver.is_satisfiable([*apart, *chain, "x0 = 0"]) is True
    assert solver.is_satisfiable(["x0 = 0", "x1 = 3", *apart, *chain]) is False
