"""The report of `gridlm classify`: a ranking of the meters, and the days of those that most need attention."""

import heapq
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gridlm.datasets_scripts.meters import BadMeter
from gridlm.fleet.curves import usual_day
from gridlm.fleet.examples import Example
from gridlm.fleet.results import MeterResult
from gridlm.report import Language, phrases, write_page
from gridlm.report.charts import Line, Panel, Stretch, differing_hours, nearest, panels

# These bound the size of the page, and the memory of a run, however large the fleet is.
METERS_IN_DETAIL = 30
FLAGGED_SHOWN = 12
DOUBTFUL_SHOWN = 4
CURVES_PER_CLASS = 30
EXAMPLES_PER_CLASS = 8

CALM_COLOURS = ("#5b9bd5", "#6fbf9b", "#a493d1", "#c9b458", "#4fb3c4", "#94a7b5", "#8fb04e", "#b98f74")
WARM_COLOURS = ("#e2573c", "#f0932b", "#c2418c", "#9c3d2e")


@dataclass(frozen=True)
class Comparison:
    """A day drawn over a labelled example."""

    date: np.datetime64
    label: str
    confidence: float
    novelty: float
    example: Example
    hours: list[Stretch]
    chart: list[Panel]


class DaysReport:
    """Takes every meter's result, and keeps only those that the page will show in detail."""

    def __init__(self, classes: list[str], lang: Language) -> None:
        self._classes, self._say = classes, phrases(lang)
        self._kept: list[tuple[tuple[int, float], int, MeterResult]] = []
        self._bad: list[BadMeter] = []
        self._seen = 0

    def add(self, result: MeterResult | BadMeter) -> None:
        if isinstance(result, BadMeter):
            self._bad.append(result)
            return
        self._seen += 1
        push = heapq.heappush if len(self._kept) < METERS_IN_DETAIL else heapq.heappushpop
        push(self._kept, (result.attention, -self._seen, result))

    def write(self, path: Path, ranking: pd.DataFrame) -> None:
        results = [result for *_, result in sorted(self._kept, reverse=True)]
        styles = {label: f"c{number}" for number, label in enumerate(self._classes)} | {"": "plain"}
        warm = sorted(frozenset().union(*(result.flagged_classes for result in results)))
        calm = [label for label in self._classes if label not in warm]
        colours = {
            styles[label]: palette[place % len(palette)]
            for labels, palette in ((calm, CALM_COLOURS), (warm, WARM_COLOURS))
            for place, label in enumerate(labels)
        }
        write_page(
            path,
            "days.html",
            self._say,
            styles=styles,
            colours=colours,
            ranking=list(ranking[ranking["problem"].isna()].itertuples()),
            bad=self._bad,
            anchors={result.meter: f"m{number}" for number, result in enumerate(results)},
            meters=(_meter_view(result, styles) for result in results),
        )


def _meter_view(result: MeterResult, styles: dict[str, str]) -> dict[str, Any]:
    flagged = _first(result.flagged, -result.urgency, FLAGGED_SHOWN)
    rest = ~result.given & ~np.isin(np.arange(len(result.given)), flagged)
    ranked_only = bool(np.isnan(result.confidence).any())
    doubtful = _first(rest, -result.novelty if ranked_only else result.confidence, DOUBTFUL_SHOWN)
    return {
        "result": result,
        "ranked_only": ranked_only,
        "months": _months(result),
        "classes": _class_views(result, styles),
        "flagged": [_compare(result, place, styles) for place in flagged],
        "doubtful": [_compare(result, place, styles) for place in doubtful],
    }


def _first(among: np.ndarray, order: np.ndarray, count: int) -> np.ndarray:
    places = np.flatnonzero(among)
    return places[np.argsort(order[places], kind="stable")[:count]]


def _months(result: MeterResult) -> list[dict[str, Any]]:
    """Each month that has readings, with the place of each of its days in the result (None if it has none)."""
    places = {date: place for place, date in enumerate(result.days.dates)}
    known = np.array([*places, *result.days.left_out], "datetime64[D]")
    return [
        {
            "first": month.item(),
            "days": [(date, places.get(date)) for date in np.arange(month, month + 1, dtype="datetime64[D]")],
        }
        for month in np.unique(known.astype("datetime64[M]"))
    ]


def _class_views(result: MeterResult, styles: dict[str, str]) -> list[dict[str, Any]]:
    lines: dict[str, list[Line]] = {}
    labels = sorted({example.label for example in result.examples}, key=lambda label: -np.sum(result.labels == label))
    for label in labels:
        # With one class, every other day is drawn behind its examples.
        members = result.days.series[~result.given & ((result.labels == label) | (len(labels) == 1))]
        examples = [example.series for example in result.examples if example.label == label]
        step = max(1, -(-len(members) // CURVES_PER_CLASS))
        lines[label] = [(f"faint {styles[label]}", day) for day in members[::step]]
        lines[label] += [("example", day) for day in examples[:EXAMPLES_PER_CLASS]]
        lines[label] += [(f"bold {styles[label]}", usual_day(members))] if len(members) > 2 else []
    every_day = [day for drawn in lines.values() for _, day in drawn]
    return [
        {
            "label": label,
            "count": int(np.sum(result.labels == label)),
            "examples": [example for example in result.examples if example.label == label],
            "chart": panels(drawn, result.days.channels, scale_by=every_day),
        }
        for label, drawn in lines.items()
    ]


def _compare(result: MeterResult, place: int, styles: dict[str, str]) -> Comparison:
    day, label = result.days.series[place], result.labels[place]
    # A fault is explained by how it departs from an ordinary day, not from another fault.
    ordinary = [example for example in result.examples if example.label not in result.flagged_classes]
    candidates = ordinary if result.flagged[place] and ordinary else result.examples
    example = candidates[nearest(day, [example.series for example in candidates])]
    return Comparison(
        result.days.dates[place],
        label,
        result.confidence[place],
        result.novelty[place],
        example,
        differing_hours(day, example.series),
        panels([("example", example.series), (f"bold {styles[label]}", day)], result.days.channels),
    )
