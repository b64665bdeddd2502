"""Text that a spreadsheet will neither run nor rewrite."""

import re

_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(?:[a-z]{0,3}(?:ary|ber)|ch|il|e|y|ust|t)?"
_AS_IT_IS = re.compile(r"0|[1-9][0-9]{0,10}")
"""Whole numbers that are shown digit for digit."""
_CONVERTED = re.compile(
    rf"true|false|(?=.*\d)(?:[\d\s.,:/%$€£()-]|(?<=\d)[et][+-]?(?=\d)|[ap]m$|{_MONTH})++", re.IGNORECASE
)
"""Numbers, dates and times, such as 007, 1E5, 3-4 and MAR1."""
_FORMULA = re.compile(r"(?:^|(?<=[;\t\r\n]))(?=[ \"]*[=+@＝＋－＠-])")
"""Where lists are separated by semicolons, a spreadsheet also starts a cell in the middle of ours."""


def as_cell(text: str) -> str:
    cell = _FORMULA.sub("'", text)
    converted = _CONVERTED.fullmatch(text.strip()) and not _AS_IT_IS.fullmatch(text)
    if text.startswith(("'", "\t", "\r", "\n")) or (converted and not cell.startswith("'")):
        return "'" + cell
    return cell
