"""Whole derivations, through `derive.check`. The models' quantities are the textbook ones, named in each test."""

import pytest

import derive


def verdicts(text, **options):
    return [(step.line, step.verdict) for step in derive.check(claim=text, **options).steps]


def test_one_slip_does_not_spoil_the_steps_after_it():
    text = """# completing the square
    let f(x) = x^2 + 4*x
    f(x) = (x + 2)^2 - 4
         = (x + 2)^2 + 4
         >= 4
    """
    assert verdicts(text) == [(3, "proved"), (4, "refuted"), (5, "proved")]


def test_an_assumption_holds_from_its_line_on_and_a_proviso_for_its_own_chain():
    text = "sqrt(x^2) = x for x > 0\nsqrt(x^2) = x\nassume x >= 0\nsqrt(x^2) = x"
    assert verdicts(text) == [(1, "proved"), (2, "refuted"), (4, "proved")]


def test_a_formula_may_run_over_several_lines():
    assert verdicts("(a + b)^2 = a^2\n  + 2*a*b +\n  b^2\n0 <= (a -\n b)^2 <= 2*a^2 + 2*b^2") == [
        (1, "proved"),
        (4, "proved"),
        (4, "proved"),
    ]


def test_an_unread_line_is_listed_and_the_rest_is_checked():
    review = derive.check(claim="1 + 1 = 2\nx = = 2\nfoo(x) = 1\n2*x = x + x")
    assert [step.verdict for step in review.steps] == ["proved", "unread", "unread", "proved"]
    assert "unknown function `foo`" in review.steps[2].reason
    assert not review.holds


def test_only_the_end_of_a_sum_is_taken_to_be_whole():
    (gauss,) = derive.check(claim="summation(k, (k, 1, n)) = n*(n + 1)/2").steps
    assert gauss.verdict == "proved"
    assert "taking n to be an integer" in gauss.reason
    assert verdicts("(-1)^(2*n) = 1") == [(1, "refuted")]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_is_read_however_it_was_saved(tmp_path, encoding):
    (tmp_path / "draft.txt").write_bytes("assume θ > 0\r\nθ + 1/θ ≥ 2\r\n".encode(encoding))
    review = derive.check(tmp_path / "draft.txt")
    assert [(step.line, step.verdict) for step in review.steps] == [(2, "proved")]


def test_claims_about_a_model_beside_the_file(tmp_path):
    """For Poisson laws the affinity is exp(-(√a - √b)²/2), the relative entropy a ln(a/b) - a + b, and J = 1/w."""
    (tmp_path / "counts.toml").write_text('[prior]\nw = "Uniform(1, 2)"\n[output]\ny = "Poisson(w)"\n')
    (tmp_path / "draft.txt").write_text("""model "counts.toml"
    Delta = 1 - exp(-(sqrt(w) - sqrt(w_star))^2/2)
    D_Q = w_star*log(w_star/w) - w_star + w
    J = 1/w
    Delta(w_star + h, w_star) = h^2/(8*w_star) + O(h^3) as h -> 0
    Delta(w_star + h, w_star) = h^2/(4*w_star) + O(h^3) as h -> 0
    d = 1/gamma
    d = 1
    """)
    found = [step.verdict for step in derive.check(tmp_path / "draft.txt").steps]
    assert found == ["proved", "proved", "proved", "proved", "refuted", "proved", "refuted"]


def test_the_perceptrons_distance_is_the_angle_over_pi():
    text = "model perceptron\nDelta = acos(dot(w, w_star))/pi\nDelta = (1 - dot(w, w_star))/2\nd = N - 1"
    assert verdicts(text) == [(2, "proved"), (3, "refuted"), (4, "proved")]


def test_a_name_that_the_model_lacks_is_pointed_out():
    (step,) = derive.check(claim="Delta = 1 - exp(-(mu - mu_star)^2/8)", assume="model gaussian-mean").steps
    assert "mu_star is not one of its names" in step.reason


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({}, "either a file or claim"),
        ({"file": "no-such-draft.txt"}, "cannot be read"),
        ({"claim": "# nothing\n\n"}, "no claim"),
        ({"claim": "x + 1"}, "no relation"),
        ({"claim": "x = x", "assume": ["x > 1", "x < 0"]}, "contradict"),
        ({"claim": "x = x", "time_limit": 0}, "positive"),
        ({"claim": "let f(x) = f(x) + 1\nf(1) = 1"}, "itself"),
        ({"claim": "9^9^9^9 > 0"}, "too large"),
        ({"claim": "model nowhere.toml\nd = 1"}, "nowhere"),
        ({"claim": "__import__('os').getpid() = 1"}, "unexpected|expected"),
    ],
)
def test_bad_input_names_its_cause(options, cause):
    with pytest.raises(derive.InputError, match=cause):
        derive.check(**options)


def test_out_of_time_a_step_is_undecided_and_keeps_its_line():
    (step,) = derive.check(claim="\nbinomial(n, k) <= (e*n/k)^k for 1 <= k <= n\n", time_limit=0.01).steps
    assert (step.line, step.verdict) == (2, "undecided")
    assert "time limit" in step.reason
