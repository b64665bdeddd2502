"""Stored and logged settings outlive a later release's narrower idea of good input."""

import os
import shutil
import subprocess
import sys

import msgspec

from state_schemas.codec import encode
from state_schemas.config import Retune
from state_schemas.setting_limits import LoggedRules, LoggedSettings, as_stored
from state_schemas.settings import Rules, Settings
from udfs.config.messages import encode_config, fence_message, settings_message
from udfs.fences.parse import parse_fence

YEAR_S = 366 * 86_400
LOGGED = {
    "policy": "balanced of balanced billing safety",
    "false_crossing_p": "0.001 ge 1e-12 le 0.5",
    "band_m": "None ge 0 le 20000000",
    "confirm_n": "3 ge 1 le 32",
    "confirm_m": "5 ge 1 le 32",
    "dwell_s": f"None ge 0 le {YEAR_S}",
    "min_stay_s": f"0 ge 0 le {YEAR_S}",
    "cooldown_s": f"None ge 0 le {YEAR_S}",
    "pass_through": "True",
    "provisional": "True",
    "reorder_s": "2 ge 0 le 600",
    "sigma_floor_m": "3 ge 3 le 1000",
    "sigma_unknown_m": "5 ge 3 le 1000",
    "sigma_rough_m": "8 ge 0 le 1000",
    "vague_sigma_m": "50 ge 0 le 20000000",
    "max_speed_mps": "90 gt 0 le 10000",
    "max_ahead_s": f"300 ge 0 le {YEAR_S}",
    "max_age_s": "604800 gt 0 le 604800",
    "settle_s": "5 gt 0 le 3600",
    "max_gap_s": f"300 ge 0 le {YEAR_S}",
    "evict_s": f"604800 ge 86400 le {YEAR_S}",
    "dropout_gap_s": "2.5 ge 1 le 3600",
    "dropout_jitter_m": "15 gt 0 le 10000",
    "fallback_s": "5 ge 1 le 3600",
    "kalman_s": "20 ge 0 le 3600",
    "lost_s": "120 ge 0 le 3600",
    "lost_sigma_m": "500 gt 0 le 100000",
    "step_s": "0.5 ge 0.1 le 60",
    "ramp_drift_m": "25 ge 0 le 20000000",
    "backlog_s": "86400 ge 0 le 86400",
    "backlog_quiet_s": "5 ge 0 le 600",
    "position_ttl_s": "600 gt 0 le 86400",
    "raw": "False",
    "stop_s": "180 ge 30 le 86400",
    "max_stop_s": "None ge 1 le 604800",
    "silent_s": "None ge 1 le 604800",
}
"""Each one's default and range in the config topic. Add lines, and never change one."""


def described(field):
    kind = getattr(field.type, "types", [field.type])[0]
    words = [field.default, *(["of", *kind.values] if hasattr(kind, "values") else [])]
    for bound in ("gt", "ge", "lt", "le"):
        words += [] if getattr(kind, bound, None) is None else [bound, getattr(kind, bound)]
    return " ".join(map(str, words))


def test_what_the_config_topic_takes_never_changes():
    fields = [f for kind in (LoggedRules, LoggedSettings) for f in msgspec.inspect.type_info(kind).fields]
    assert {field.name: described(field) for field in fields if field.name != "defaults"} == LOGGED


def test_every_setting_can_be_logged():
    logged = msgspec.convert(settings_message(Settings())["settings"], LoggedSettings)
    assert as_stored(logged) == Settings()


LATER_RELEASE = {
    "settings.py": [("    ramp_drift_m: float = 25\n", ""), ("    cooldown_s: float | None = None\n", "")],
    "setting_limits.py": [
        (
            "TIGHTER: dict[str, Any] = {}",
            "TIGHTER = dict.fromkeys(['reorder_s', 'min_stay_s'], Annotated[float, Meta(ge=0, le=60)])",
        )
    ],
}
READ_IT_ALL = """
import json, sys
from pathlib import Path

from job.errors import UserError
from job.settings import load_settings
from state_schemas.codec import Decoder
from state_schemas.config import Config
from udfs.config.messages import decode_config
from udfs.fences.parse import FenceError, parse_fence, rules_of

stored = [Decoder(Config)(bytes.fromhex(digits)) for digits in sys.argv[1:3]]
logged = [edit for text in sys.argv[3:5] for edit in decode_config(text.encode(), 0, "")]
for retune, fence in (stored, logged):
    rules = rules_of(fence.overrides, retune.settings.defaults)
    print(retune.settings.reorder_s, retune.settings.defaults.min_stay_s, rules.min_stay_s, fence.version)
for line in ("reorder_s = 300", "ramp_drift_m = 7"):
    Path("new.toml").write_text(line)
    try:
        load_settings(Path("new.toml"))
    except UserError as error:
        print(str(error).split(". ")[0])
for own in ({"min_stay_s": 900}, {"cooldown_s": 30}):
    try:
        parse_fence("yard", [json.loads(sys.argv[4])["features"][0] | {"properties": own}])
    except FenceError as error:
        print(str(error).split(". ")[0])
"""


def test_a_release_that_removes_and_tightens_settings_reads_old_records_and_refuses_new_input(
    tmp_path, pytestconfig
):
    later = shutil.copytree(pytestconfig.rootpath / "state_schemas", tmp_path / "state_schemas")
    for name, edits in LATER_RELEASE.items():
        for old, new in edits:
            text = (later / name).read_text()
            assert old in text
            (later / name).write_text(text.replace(old, new))
    settings = Settings(Rules(min_stay_s=120, cooldown_s=5), reorder_s=300, ramp_drift_m=7)
    feature = {
        "geometry": {"type": "Point", "coordinates": [13.4, 52.5]},
        "properties": {"radius_m": 100, "min_stay_s": 900, "cooldown_s": 30},
    }
    fence = parse_fence("yard", [feature]).fence
    stored = [encode(record).hex() for record in (Retune(settings), fence)]
    logged = map(encode_config, (settings_message(settings), fence_message("yard", [feature])))

    said = subprocess.check_output(
        [sys.executable, "-c", READ_IT_ALL, *stored, *logged],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": f"{tmp_path}{os.pathsep}{pytestconfig.rootpath}"},
        text=True,
    )

    assert said.splitlines() == [
        *[f"300.0 120.0 900.0 {fence.version}"] * 2,
        "new.toml: reorder_s cannot be 300",
        "new.toml: 'ramp_drift_m' is not a setting",
        "min_stay_s cannot be 900",
        "cooldown_s is no longer a setting",
    ]
