import pytest

from job.errors import UserError
from job.settings import load_settings
from state_schemas.settings import Rules, Settings


def load(tmp_path, text):
    path = tmp_path / "fleet.toml"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return load_settings(path).tracking


def test_no_file_means_the_defaults():
    assert load_settings(None).tracking == Settings()


def test_job_settings_are_top_level_and_fence_rules_are_under_defaults(tmp_path):
    text = '\ufeffreorder_s = 5\r\nraw = true\r\n[defaults]\r\npolicy = "billing"\r\ndwell_s = 60\r\n'
    assert load(tmp_path, text) == Settings(Rules(policy="billing", dwell_s=60), reorder_s=5, raw=True)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("reorder = 5", "'reorder' is not a setting. Did you mean reorder_s?"),
        ("[defaults]\ndwel_s = 5", "'defaults.dwel_s' is not a setting. Did you mean dwell_s?"),
        ("dwell_s = 5", "Put dwell_s under [defaults]."),
        ("[defaults]\nreorder_s = 5", "Put reorder_s above the first [table]."),
        ("zzz = 1", "use one of: defaults, reorder_s"),
        ("reorder_s = -1", "reorder_s cannot be -1. Make it a number at least 0 and at most 600."),
        ("reorder_s = nan", "reorder_s cannot be nan"),
        ('raw = "yes"', "true or false"),
        ("defaults = 3", "Make it a [table]"),
        ('[defaults]\npolicy = "strict"', 'Make it one of "balanced", "billing", "safety"'),
        ("[defaults]\nconfirm_n = 2.5", "defaults.confirm_n cannot be 2.5. Make it a whole number"),
        ("[defaults]\nconfirm_n = 6", "defaults.confirm_n (6) must not exceed confirm_m (5)"),
        ("\nreorder_s: 5", "line 2"),
        ("raw = true".encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_mistake_is_named_with_its_file_and_remedy(tmp_path, text, said):
    with pytest.raises(UserError, match=r"fleet\.toml") as error:
        load(tmp_path, text)
    assert said in str(error.value)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(UserError, match=r"absent\.toml: No such file"):
        load_settings(tmp_path / "absent.toml")
