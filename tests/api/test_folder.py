import derive


def test_a_relative_path_follows_the_caller_to_another_folder(tmp_path, monkeypatch):
    """The same names in two folders, and a constant that tells which model was read."""
    for c in (1, 2):
        (folder := tmp_path / str(c)).mkdir()
        (folder / "m.toml").write_text(f'constants.c = {c}\nprior.w = "Normal(0, 1)"\noutput.y = "Normal(w, c)"\n')
        (folder / "draft.txt").write_text(f'model "m.toml"\nc = {c}\n')
        monkeypatch.chdir(folder)
        assert derive.check("draft.txt").holds
