import pytest

import mergen_sandbox


@pytest.mark.parametrize(
    ("rules", "told"),
    [
        ("", "another from CRAN or Bioconductor, it is installed for you"),
        ('allow = ["beeswarm", "survey", "evil"]\ndeny = ["ev*"]', "it is installed for you: beeswarm."),
        ("allow = []", "No others can be had."),
        ('deny = ["*"]', "No others can be had."),
    ],
)
def test_the_model_is_told_what_the_policy_lets_it_add(engine, site_policy, rules, told):
    site_policy(f"[packages]\n{rules}")
    assert told in mergen_sandbox.preview("Why?")[0]["content"]


def test_a_request_about_one_table_ends_with_the_call_that_reads_it(engine, tmp_path):
    files = [tmp_path / "visits.csv", tmp_path / "labs.csv"]
    for file, name in zip(files, ("age", "weight"), strict=True):
        file.write_text(f"sex,{name}\n" + "male,50\nfemale,60\n" * 20)
    one, two = (mergen_sandbox.preview("Why?", data=files[:count])[1]["content"] for count in (1, 2))
    assert one.splitlines()[-2].startswith('d <- read.csv("file_1.csv"')
    assert two.endswith("Why?")
