"""The notebooks hold their own assertions, against closed forms and other routes that they name."""

import json
import re
from pathlib import Path

import pytest

NOTEBOOKS = sorted((Path(__file__).parents[1] / "notebooks").glob("*.ipynb"))
each = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)


def code_cells(notebook):
    return [cell for cell in notebook["cells"] if cell["cell_type"] == "code"]


def kinds_of_output(notebook):
    return [
        {kind for output in cell["outputs"] for kind in output.get("data", [output.get("name")]) if kind != "stderr"}
        for cell in code_cells(notebook)
    ]


@each
def test_it_is_stored_after_one_clean_run_with_no_local_path(path):
    notebook = json.loads(path.read_text("utf-8"))
    cells = code_cells(notebook)
    assert [cell["execution_count"] for cell in cells] == list(range(1, len(cells) + 1))
    assert any("assert " in line for cell in cells for line in cell["source"])
    outputs = [output for cell in cells for output in cell["outputs"]]
    assert outputs
    assert not [output for output in outputs if output["output_type"] == "error" or output.get("name") == "stderr"]
    for output in outputs:
        output.get("data", {}).pop("image/png", None)
    text = json.dumps(notebook)
    assert not re.search(r"(?<![\w.])/(home|root|tmp|Users|var|work)/|site-packages", text)
    assert all((path.parent / link).exists() for link in re.findall(r"\]\((\.\./[\w/.-]+)", text))


@pytest.mark.slow
@each
def test_it_runs_in_an_empty_folder_and_leaves_it_empty(path, tmp_path):
    import nbclient
    import nbformat

    notebook = nbformat.read(path, as_version=4)
    stored = kinds_of_output(notebook)
    nbclient.execute(notebook, cwd=str(tmp_path), timeout=None, startup_timeout=600)
    assert kinds_of_output(notebook) == stored
    assert not list(tmp_path.iterdir())
