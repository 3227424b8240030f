import json
from fractions import Fraction

from tests.cli.test_commands import derive


def test_messages_lead_an_editor_to_the_line(tmp_path):
    (tmp_path / "draft.txt").write_text("assume x > 0\nlog(x) <= x - 1\n  <= x^2 - 1\n")
    done = derive("check", "draft.txt", cwd=tmp_path)
    assert done.returncode == 1
    assert "draft.txt:2: proved: log(x) <= x - 1" in done.stdout
    assert "draft.txt:3: refuted: x - 1 <= x^2 - 1" in done.stdout


def test_json_gives_the_counterexample_exactly():
    """x ≤ x² fails just on (0, 1)."""
    done = derive("check", "--latex", "--claim", r"x \le x^2", "--assume", "x > 0", "--json")
    (step,) = json.loads(done.stdout)["steps"]
    assert (done.returncode, step["line"], step["verdict"]) == (1, 1, "refuted")
    assert 0 < Fraction(step["counterexample"]["x"]) < 1


def test_the_exit_status_tells_proved_from_unread_and_from_bad_input():
    claims = ("x^2 >= 0", "x^2 >= 0\nx = (", "x = (")
    assert [derive("check", "--claim", claim).returncode for claim in claims] == [0, 3, 2]
