"""The page of `gridlm suggest`: each day to label, drawn over its meter's usual day."""

from pathlib import Path
from typing import Any

from gridlm.datasets_scripts.meters import MeterDays
from gridlm.fleet.curves import usual_day
from gridlm.picking import Reason
from gridlm.report import Language, phrases, write_page
from gridlm.report.charts import panels

METERS_DRAWN = 100


class SuggestionsReport:
    """Collects the drawings of the first meters' suggested days."""

    def __init__(self, lang: Language) -> None:
        self._say = phrases(lang)
        self._meters: list[tuple[str, list[dict[str, Any]]]] = []
        self._more = False

    def add(self, days: MeterDays, picks: list[tuple[int, Reason]]) -> None:
        if len(self._meters) == METERS_DRAWN:
            self._more = True
            return
        usual = usual_day(days.series)
        cards = [
            {
                "date": days.dates[place],
                "reason": reason,
                "chart": panels([("example", usual), (f"bold {reason}", days.series[place])], days.channels),
            }
            for place, reason in picks
        ]
        self._meters.append((days.meter, cards))

    def write(self, path: Path) -> None:
        write_page(path, "suggestions.html", self._say, meters=self._meters, more=self._more)
