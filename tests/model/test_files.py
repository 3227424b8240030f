import pytest

from derive.errors import InputError
from derive.model.checks import checked
from derive.model.files import catalogue, read

CLEAN = """name = "A model"
[constants]
n = 1000000
eta = "1/10"
[prior]
"μ" = "Uniform(-1, 1)"
"σ" = "Uniform(1, 2)"
[output]
y = "Normal(n*eta*μ, σ^2)"
"""
SAVED = {
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.encode("utf-16"),
    "UTF-16 with no mark": CLEAN.encode("utf-16-be"),
    "CRLF": CLEAN.replace("\n", "\r\n").encode(),
    "pasted from Markdown": f"```toml\n{CLEAN}```\n".encode(),
    "CR": CLEAN.replace("\n", "\r").encode(),
    "letter case": CLEAN.replace("[prior]", "[PRIOR]").replace("Normal", "nORMAL").replace("name", "Name").encode(),
    "spaces": CLEAN.replace("[prior]", " [ prior ]\t").replace(" = ", "\u00a0=  ").replace('"Uni', '" Uni').encode(),
    "curly quotes": CLEAN.replace('= "', "= “").replace('"\n', "”\n").replace('"μ"', "‘μ’").encode(),
    "bare Greek": CLEAN.replace('"μ"', "μ").replace('"σ"', "σ").encode(),
    "micro sign": CLEAN.replace('"μ"', "µ").encode(),
    "typography": CLEAN.replace("-1", "−1").replace("*", "×").replace("^2", "²").encode(),
    "bare fraction": CLEAN.replace('"1/10"', "1/10  # a tenth").encode(),
    "decimal": CLEAN.replace('"1/10"', "0.1").encode(),
    "1e6": CLEAN.replace("1000000", "1e6").encode(),
    "10^6": CLEAN.replace("1000000", "10^6").encode(),
    "quoted number": CLEAN.replace("1000000", "'1e6'").encode(),
    "bare formula": CLEAN.replace('"Normal(n*eta*μ, σ^2)"', "Normal(n*eta*μ,\n  σ^2)").encode(),
    "long string": CLEAN.replace('"Normal(n*eta*μ, σ^2)"', '"""\nNormal(n*eta*μ,\n σ^2)"""').encode(),
    "inline table": ('output = {y = "Normal(n*eta*μ, σ^2)"}\n' + CLEAN.partition("[output]")[0]).encode(),
}


def laws(path, data):
    path.write_bytes(data)
    model = checked(read(path))
    return model.source.name, [(entry.line.name, entry.law) for entry in (*model.prior, *model.outputs)]


@pytest.mark.parametrize("how", SAVED)
def test_a_file_as_people_save_it_is_the_clean_one(how, tmp_path):
    assert laws(tmp_path / "saved.toml", SAVED[how]) == laws(tmp_path / "clean.toml", CLEAN.encode())


def test_text_keeps_its_own_quotes_and_signs(tmp_path):
    (tmp_path / "m.toml").write_text(CLEAN.replace("A model", "“Noisy” # 1 − x²"), "utf-8")
    assert read(tmp_path / "m.toml").name == "“Noisy” # 1 − x²"


def test_windows_1252(tmp_path):
    text = "[prior]\nw = “Uniform(1, 2)”\n[output]\ny = “Normal(0, w²)”\n"
    assert laws(tmp_path / "a.toml", text.encode("cp1252")) == laws(tmp_path / "b.toml", text.encode())


@pytest.mark.parametrize(
    ("old", "new", "line", "words"),
    [
        ("[prior]", "[prio]", 5, "Did you mean `prior`"),
        ("[output]", "[Prior]", 8, "twice"),
        ('"σ" =', '"μ" =', 7, "twice"),
        ('"σ" =', "σ ~", 7, "name = value"),
        ('2)"\n[out', "2)\n[out", 7, "quotes"),
        ("name =", "nmae =", 1, "Did you mean `name`"),
        ("σ^2", "sigma^2", 9, "unknown name `sigma`"),
        ("1000000", "true", 3, "formula or a number"),
        ("eta =", "y =", 9, "unknown name|already"),
    ],
)
def test_a_fault_is_placed_on_its_line(old, new, line, words, tmp_path):
    with pytest.raises(InputError, match=words) as refusal:
        laws(tmp_path / "m.toml", CLEAN.replace(old, new).encode())
    assert refusal.value.place == f"{tmp_path / 'm.toml'}:{line}"


@pytest.mark.parametrize(
    ("data", "words"),
    [(b"", "no parameters"), (bytes(range(256)), "not a text file"), (b"#" * 1_000_001, "too large")],
    ids=["empty", "binary", "large"],
)
def test_a_file_that_is_no_model(data, words, tmp_path):
    with pytest.raises(InputError, match=words):
        laws(tmp_path / "m.toml", data)


@pytest.mark.parametrize("name", catalogue())
def test_a_catalogue_model_is_a_file_like_any_other(name, tmp_path):
    (tmp_path / "copy.toml").write_text(catalogue()[name], "utf-8")
    assert checked(read(tmp_path / "copy.toml")).source.name == read(name).name != ""
