"""Fixes from each sheet of a workbook that has them."""

from dataclasses import replace
from pathlib import Path

from duckdb import DuckDBPyConnection

from job.errors import UserError
from steadfence.readers.delimited import read_delimited
from steadfence.readers.intake import Intake
from steadfence.readers.layout import NAMED_AFTER_FILE
from steadfence.readers.lines import OtherContent
from steadfence.readers.reading import ReadOptions
from steadfence.readers.workbook import read_workbook


def read_sheets_of_fixes(
    path: Path, database: DuckDBPyConnection, intake: Intake, reading: ReadOptions
) -> list[str]:
    name, device = intake.names[-1], reading.columns.get("device_id")
    by_sheet = (device or "").lower() == "sheet"

    def read(table: Path, title: str) -> list[str]:
        intake.begin(f"{name}[{title}]")
        options = (
            replace(reading, columns={**reading.columns, "device_id": ""}, device=title)
            if by_sheet
            else reading
        )
        try:
            return read_delimited(table, database, intake, options)[1:]  # the first is CSV's separator
        except OtherContent:
            intake.names.pop()
            raise

    sheets = read_workbook(path, read)
    if device is None and sum(NAMED_AFTER_FILE in (remarks or ()) for remarks in sheets.values()) > 1:
        raise UserError(
            f"{path} has several sheets of fixes that name no device. Give --map device_id=sheet if each is "
            "a device, or --map device_id= if all are one."
        )
    said = dict.fromkeys(remark for remarks in sheets.values() for remark in remarks or ())
    others = [f"the sheet {title!r} holds no fixes" for title, remarks in sheets.items() if remarks is None]
    return ["a workbook", *said, *others]
