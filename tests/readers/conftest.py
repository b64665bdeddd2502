from types import SimpleNamespace

import msgspec
import pytest

from state_schemas.codec import Decoder
from state_schemas.fixes import Delivery
from state_schemas.outputs import Rejected
from state_schemas.times import from_iso
from steadfence.readers.reading import parse_reading
from steadfence.readers.staging import stage_fixes


@pytest.fixture
def stage(tmp_path):
    """Stages one file's content, or several by name, at the start of 2025, and reads back the result."""

    def run(content, name="fixes.csv", paths=None, **options):
        files = content if isinstance(content, dict) else {name: content}
        for file, text in files.items():
            (tmp_path / file).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / file).write_bytes(text if isinstance(text, bytes) else text.encode())
        staged = stage_fixes(
            [tmp_path / file for file in paths or files],
            tmp_path / "work",
            from_iso("2025-01-01"),
            parse_reading(**options),
        )
        contents = staged.deliveries.with_suffix(".bin").read_bytes()
        index = msgspec.json.Decoder().decode_lines(staged.deliveries.read_bytes())
        lines = [(time, Decoder(Delivery)(contents[place : place + size])) for time, _, place, size in index]
        rejected = msgspec.json.Decoder(Rejected).decode_lines(staged.rejected.read_bytes())
        return SimpleNamespace(
            staged=staged,
            lines=lines,
            said="\n".join(staged.notes),
            fixes=[(delivery.device_id, fix) for _, delivery in lines for fix in delivery.fixes],
            rejected=sorted(rejected, key=lambda record: int(record.origin.rpartition(":")[2])),
        )

    return run
