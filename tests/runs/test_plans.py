import pytest

from derive.errors import InputError
from derive.runs import plan
from tests.runs.bowls import BOWL, assert_true, rows, swept, write_plan


def test_a_grid_is_the_product_of_its_axes(tmp_path):
    text = 'constants = { c = [1, "1/3"] }\nat = { w_star = [0, -0.1] }\nm = [2.5, 1e400]\ndigits = [10, 40]'
    assert swept(tmp_path, text).complete
    found = [(r["constants"]["c"], r["at"]["w"], r["options"]["digits"], r["m"]) for r in rows(tmp_path)]
    assert found == [
        (c, w, digits, m) for c in ("1", "1/3") for w in ("0", "-0.1") for digits in (10, 40) for m in ("5/2", "1e400")
    ]
    for row in rows(tmp_path):
        assert_true(row)


def test_ranges_are_exact_and_grids_inherit(tmp_path):
    write_plan(
        tmp_path,
        "m = { from = 1, to = 1.3, step = 0.1 }\n[[grid]]\n"
        "[[grid]]\nm = [7, { from = 1e3, to = 2e9, times = 1_000 }]\nat = [{}, { w = [1, 0] }]",
    )
    first, second = plan.read(tmp_path / "plan.toml")[1]
    assert first.m == ("1", "11/10", "6/5", "13/10")
    assert second.m == ("7", "1000", "1e6", "1e9")
    assert [case.at for case in second.cases] == [(), (("w", "[1, 0]"),)]
    assert first.digits == second.digits == (15,)


def test_one_m_in_three_spellings_is_one_job(tmp_path):
    assert swept(tmp_path, 'm = [1e6, 1000000, "10^6"]\n[[grid]]\n[[grid]]').computed == len(rows(tmp_path)) == 1


def test_models_are_found_from_the_plan_and_not_from_the_current_folder(tmp_path, monkeypatch):
    (tmp_path / "sub").mkdir()
    (tmp_path / "bernoulli").write_text(BOWL)
    monkeypatch.chdir(tmp_path)
    write_plan(tmp_path / "sub", 'models = ["bowl.toml", "bernoulli"]\nat = [{}]\nm = 1')
    (wish,) = plan.read(tmp_path / "sub" / "plan.toml")[1]
    assert [case.model[-1][0] for case in wish.cases] == ["distance", "output"]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("", "`m` is missing"),
        ("m = 1\nversion = 2", "version 2 of the format.*Upgrade"),
        ("m = 1\nversion = true", "Start it with version = 1"),
        ("m = 1/2", "not valid TOML.*line"),
        ("m = 1\nmodel = 'x'", "unknown key `model`.*`models`"),
        ("m = 1\n[[grid]]\n[[grid]]\ndigit = 3", "grid 2: unknown key `digit`.*`digits`"),
        ("m = 1\n[grid]", r"Head each with \[\[grid\]\]"),
        ("m = 1\n[prior]", "a model, not a plan"),
        ("m = 1\nmodels = ['bernouli']", "no such file.*`bernoulli`"),
        ("m = 1\nmodels = [3]", "names in quotes"),
        ("m = []", "m: the list is empty"),
        ("m = 0", "m: m must be .* at least 1"),
        ("m = nan", "m: "),
        ("m = '1,2'", "one number"),
        pytest.param(f"m = {'[' * 300}1{']' * 300}", "nested too deeply", id="nested"),
        ("m = true", "a number, or a formula"),
        ("m = 2020-01-01", "a number, or a formula"),
        ("m = '__import__(\"os\")'", "m: "),
        ("m = { from = 1, to = 9 }", "either `step` or `times`"),
        ("m = { from = 1, to = 9, times = 1 }", "must rise"),
        ("m = { from = 1, to = 9, step = -1 }", "must rise"),
        ("m = { from = 1, to = 1e9, step = 1 }", "limit of 10,000"),
        ("m = { from = 1, to = 1e999999999, step = 1 }", "too large"),
        ("m = { from = 1, to = 999, step = 1 }\nseed = { from = 1, to = 999, step = 1 }", "limit of 100,000 jobs"),
        ("m = 1\ndigits = 2.5", "digits: it must be a whole number"),
        ("m = 1\ndigits = [5, 0]", "digits: the number of digits"),
        ("m = 1\nseed = -1", "seed: the seed"),
        ("m = 1\nonly = ['lowr']", "only: unknown quantity.*`lower`"),
        ("m = 1\narithmetic = 'float'", "unknown arithmetic"),
        ("m = 1\nlambda = 'pi'", "lambda: λ must be"),
        ("m = 1\ncertify = 'yes'", "true or false"),
        ("m = 1\ncertify = true\nsample = true", "cannot be certified"),
        ("m = 1\ntime_limit = 0", "time_limit: it must be a positive"),
        ("m = 1\nconstants = { k = 2 }", "no constant `k`"),
        ("m = 1\nconstants = 'c=2'", "must be a table"),
        ("m = 1\n[constants]\nc = 2\ntime_limit = 5", "`time_limit` has fallen into this table"),
        ("m = 1\nat = { v = 2 }", "one value for each of w"),
    ],
)
def test_a_bad_plan_is_refused_before_anything_is_written(tmp_path, text, said):
    with pytest.raises(InputError, match=said):
        swept(tmp_path, text)
    assert not (tmp_path / "run").exists()


def test_a_slip_in_a_model_is_found_at_the_start(tmp_path):
    with pytest.raises(InputError, match=r"bowl\.toml:7: .*Normal"):
        swept(tmp_path, model=BOWL.replace("Normal", "Nromal"))
    assert not (tmp_path / "run").exists()
