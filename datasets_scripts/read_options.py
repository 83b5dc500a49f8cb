"""The options that settle what a meter file or a labels file leaves open."""

from dataclasses import dataclass, field, fields
from typing import Any, Literal
from zoneinfo import available_timezones

from gridlm._common import InputError


def _option(help: str, default: Any = None, choices: tuple[str, ...] | None = None) -> Any:
    return field(default=default, metadata={"help": help, "choices": choices})


@dataclass(frozen=True)
class ReadOptions:
    """How to read a file. None means "work it out from the file, and stop with a message if it is ambiguous"."""

    value: str | None = _option("The column, or kind of row, that holds the readings. A,B,C gives three channels.")
    meter: str | None = _option(
        "The column that names the meter. Or 'none' (all is one meter), 'files' or 'columns' (each is a meter)."
    )
    time: str | None = _option("The column with the time stamps, or the date and time columns as DATE,TIME.")
    date_order: Literal["dmy", "mdy", "ymd"] | None = _option(
        "The order of day, month and year in dates such as 03/04/16.", choices=("dmy", "mdy", "ymd")
    )
    stamps: Literal["start", "end"] | None = _option(
        "Whether a time stamp starts or ends its interval.", choices=("start", "end")
    )
    timezone: str | None = _option("Cut days on this zone's clock, such as Europe/Berlin, if stamps have UTC offsets.")
    cumulative: bool | None = _option("Whether the readings are a register that only counts up.")
    multiplier: str | None = _option("The column that readings are multiplied by, or 'none' to leave them as they are.")
    decimal: Literal["point", "comma"] | None = _option(
        "The decimal mark in numbers such as 1,234.", choices=("point", "comma")
    )
    sheet: str | None = _option("The sheet of a workbook to read.")
    encoding: str | None = _option("The encoding of text files, such as gbk or cp1252.")
    min_coverage: float = _option("The share of its readings that a day needs in order to be judged.", default=0.8)

    def __post_init__(self) -> None:
        for option in fields(self):
            choices, chosen = option.metadata["choices"], getattr(self, option.name)
            if choices and chosen is not None and chosen not in choices:
                flag = "--" + option.name.replace("_", "-")
                raise InputError(f"{flag} is {chosen!r}; it must be one of {', '.join(choices)}.")
        if not 0 < self.min_coverage <= 1:
            raise InputError(f"--min-coverage is {self.min_coverage}; it must be above 0 and at most 1.")
        if self.timezone is not None and self.timezone not in available_timezones():
            raise InputError(f"--timezone {self.timezone} is not known. Give a name such as Europe/Berlin.")
