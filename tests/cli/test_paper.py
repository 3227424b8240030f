import json

import pytest

from derive.api.paper import chosen
from derive.errors import InputError
from tests.cli.test_commands import derive


def test_one_claim_comes_with_its_evidence():
    done = derive("paper", "Perceptron", COLUMNS="70")
    assert done.returncode == 0
    assert all(words in done.stdout for words in ("slip (proved)", "Correction: d = N − 1", "8.99997631"))
    assert max(map(len, done.stdout.splitlines())) <= 70


@pytest.mark.slow
def test_out_of_time_every_claim_is_still_listed_and_none_is_decided():
    done = derive("paper", "--time-limit", "1e-9", "--json")
    claims = json.loads(done.stdout)["claims"]
    assert done.returncode == 3
    assert {(claim["verdict"], claim["basis"], claim["complete"]) for claim in claims} == {("undecided", None, False)}
    assert "time limit" in claims[-1]["statements"][0]["evidence"][0]["reason"]


def test_claims_are_chosen_by_key_or_equation_and_a_misspelt_key_gets_a_hint():
    assert [claim.key for claim in chosen(["(4)", "Parity", "2"])] == ["information", "free-energy", "parity"]
    assert all(chosen([str(equation)]) for equation in range(1, 13))
    with pytest.raises(InputError, match="perceptron"):
        chosen(["perceptrom"])


@pytest.mark.slow
def test_json_holds_each_relation_with_its_method():
    done = derive("paper", "noise-free-label", "kl-hellinger", "--json")
    first, second = json.loads(done.stdout, parse_float=pytest.fail, parse_int=pytest.fail)["claims"]
    assert done.returncode == 0
    assert (first["key"], first["verdict"], first["basis"]) == ("kl-hellinger", "holds", "tested")
    assert (second["verdict"], second["basis"]) == ("slip", "tested")
    evidence = [item for statement in second["statements"] for item in statement["evidence"]]
    assert {item["method"] for item in evidence} == {"checker", "enumeration"}
    assert all("not proved" in item["reason"] for item in evidence if item["verdict"] == "supported")
