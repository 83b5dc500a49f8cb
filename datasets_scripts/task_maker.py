"""Random questions about real and simulated meters, as tasks for meta-training."""

from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np
from numpy.random import Generator

from gridlm.datasets_scripts.faults import Fault
from gridlm.datasets_scripts.simulator import (
    APPLIANCE_TRAITS,
    KINDS,
    log_uniform,
    red_noise,
    simulate_appliance,
    simulate_meter,
)
from gridlm.datasets_scripts.tasks import MIN_METER_DAYS, NO_CLASS, Meter, Task

TASK_ROWS = 150


def _class_count(rng: Generator) -> int:
    return int(rng.choice([2, 3, 4, 5, 7, 10], p=[0.3, 0.27, 0.18, 0.15, 0.06, 0.04]))


def _even_labels(classes: int) -> np.ndarray:
    return np.arange(TASK_ROWS) % classes


def _pick(rng: Generator, candidates: np.ndarray, count: int) -> np.ndarray:
    return rng.permutation(candidates)[:count]


class TaskMaker:
    """Draws random tasks. With `augment`, real meters are mixed, distorted and joined by simulated ones."""

    def __init__(self, meters: Sequence[Meter] = (), augment: bool = True) -> None:
        self.augment = augment
        self.by_points = defaultdict(list)
        for meter in meters:
            if len(meter.series) >= MIN_METER_DAYS:
                self.by_points[meter.series.shape[1]].append(meter)
        self.families: dict[str, tuple[float, Callable[[Generator], tuple[np.ndarray, np.ndarray]]]] = {
            "abnormal": (0.21, self._abnormal),
            "changes": (0.05, self._changes),
            "daytype": (0.19, self._daytype),
            "season": (0.11, self._season),
            "customer": (0.11, self._customer),
            "weeks": (0.05, self._weeks),
            "rule": (0.02, self._rule),
            "appliance": (0.17, self._appliance),
            "shape": (0.06, self._shape),
            "channels": (0.03, self._channels),
        }

    def __call__(self, rng: Generator, family: str | None = None) -> Task:
        family = family or str(rng.choice(list(self.families), p=[share for share, _ in self.families.values()]))
        for _ in range(20):
            series, labels = self.families[family][1](rng)
            counts = np.bincount(labels)
            if len(counts) > 1 and counts.min() >= 4 and series.any():
                break
        else:  # the meters cannot pose this question: a month of readings has no summer and winter
            return TaskMaker(augment=self.augment)(rng, family)
        if family in ("daytype", "season", "customer", "appliance"):
            strangers = [Fault.draw(rng).apply(rng, series[_pick(rng, np.arange(len(series)), 2)]) for _ in range(3)]
            series, labels = np.concatenate([series, *strangers]), np.append(labels, [NO_CLASS] * 6)
        series = series / np.abs(series).mean()
        return Task(family, (self._as_recorded(rng, series) if self.augment else series).astype(np.float32), labels)

    def _as_recorded(self, rng: Generator, series: np.ndarray) -> np.ndarray:
        """What recording does to every class alike: rounding or a noise floor, an offset, gaps."""
        style = rng.random()
        if style < 0.25:
            step = log_uniform(rng, 0.002, 0.1)
            series = np.round(series / step) * step
        elif style < 0.65:
            series = series + log_uniform(rng, 0.001, 0.06) * (rng.random(series.shape, dtype=np.float32) - 0.5)
        if rng.random() < 0.04:
            series = series + log_uniform(rng, 1, 50)
        if rng.random() < 0.3:
            time, shape = np.linspace(0, 1, series.shape[-1]), (*series.shape[:-1], 1)
            spans = np.abs(time - rng.random(shape)) < 0.5 / len(time) + 0.14 * rng.random(shape) ** 3
            gaps = spans | (rng.random(series.shape) < 0.1 * rng.random(shape) ** 4)
            series = np.where(gaps & (rng.random(shape) < log_uniform(rng, 0.02, 0.5)), np.nan, series)
        return series

    def _meters(self, rng: Generator, count: int, days: int = 364) -> list[Meter]:
        """Meters of one resolution, all real or all simulated."""
        if not self.by_points or (self.augment and rng.random() < 0.35):
            points = int(rng.choice([24, 48, 96, 144, 288], p=[0.15, 0.3, 0.47, 0.05, 0.03]))
            kind = str(rng.choice(list(KINDS), p=[0.45, 0.2, 0.3, 0.05])) if rng.random() < 0.7 else None
            return [Meter(simulate_meter(rng, days, points, kind), np.arange(days)) for _ in range(count)]
        groups = list(self.by_points.values())
        # The square root keeps one large source from crowding out the others.
        weights = np.sqrt([len(group) for group in groups])
        group = groups[rng.choice(len(groups), p=weights / weights.sum())]
        chosen = [group[index] for index in _pick(rng, np.arange(len(group)), count)]
        if not self.augment:
            return chosen
        points = chosen[0].series.shape[1]
        merge = int(rng.choice([1, 1, 1, *(k for k in (2, 3, 4) if points % k == 0 and points // k >= 24)]))
        return [self._varied(rng, meter, group[rng.integers(len(group))], merge) for meter in chosen]

    def _varied(self, rng: Generator, meter: Meter, other: Meter, merge: int) -> Meter:
        """A plausible new meter made from a real one, so that the few real ones cannot be memorised."""
        rows = np.arange(len(meter.series))[rng.integers(max(1, len(meter.series) - 365)) :][:450]
        series, day = meter.dithered(rng, rows), meter.day[rows]
        if rng.random() < 0.3:
            added = other.dithered(rng, np.searchsorted(other.day, day).clip(max=len(other.day) - 1))
            if other.day[0] <= day[0] and day[-1] <= other.day[-1]:
                series = series + added * (log_uniform(rng, 0.1, 1) * np.abs(series).mean() / np.abs(added).mean())
        if rng.random() < 0.3:
            series = series - rng.uniform(-0.5, 0.9) * np.quantile(series[::8], 0.02)
        if rng.random() < 0.3:
            series = np.sign(series) * np.abs(series) ** rng.uniform(0.7, 1.4)
        if rng.random() < 0.4:
            series = series * np.exp(0.2 * red_noise(rng, series.shape[1:], series.shape[1] / 3))
        if rng.random() < 0.5:
            series = np.roll(series, round(rng.normal(0, 0.05) * series.shape[1]))
        return Meter(series if merge == 1 else series.reshape(len(series), -1, merge).sum(2), day)

    def _background(self, rng: Generator) -> np.ndarray:
        """Ordinary days of one meter: from its whole record or a few months, sometimes working days only."""
        (meter,) = self._meters(rng, 1, int(rng.choice([220, 364])))
        rows = np.arange(len(meter.series))
        if rng.random() < 0.2 and (meter.day % 7 < 5).sum() >= MIN_METER_DAYS:
            rows = rows[meter.day % 7 < 5]
        if rng.random() < 0.35:
            rows = rows[rng.integers(max(1, len(rows) - TASK_ROWS)) :][:TASK_ROWS]
        return meter.dithered(rng, _pick(rng, rows, TASK_ROWS))

    def _abnormal(self, rng: Generator) -> tuple[np.ndarray, np.ndarray]:
        days = self._background(rng)
        faulty = np.arange(len(days) * 3 // 10)
        for rows in np.array_split(
            faulty, min(len(faulty), rng.choice([1, 2, 3, 5, 8, 12], p=[0.14, 0.1, 0.14, 0.22, 0.25, 0.15]))
        ):
            days[rows] = Fault.draw(rng).apply(rng, days[rows])
        return days, (np.arange(len(days)) < len(faulty)).astype(int)

    def _changes(self, rng: Generator) -> tuple[np.ndarray, np.ndarray]:
        """Each class is one kind of change to the same meter; usually the first is none."""
        days = self._background(rng)
        labels = _even_labels(_class_count(rng))[: len(days)]
        for label in range(int(rng.random() < 0.8), labels.max() + 1):
            days[labels == label] = Fault.draw(rng).apply(rng, days[labels == label])
        return days, labels

    def _by_date(self, rng: Generator, meter: Meter, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rows = _pick(rng, np.flatnonzero(labels >= 0), TASK_ROWS)
        return meter.dithered(rng, rows), labels[rows]

    def _daytype(self, rng: Generator) -> tuple[np.ndarray, np.ndarray]:
        (meter,) = self._meters(rng, 1)
        weeks = np.array([[0, 0, 0, 0, 0, 1, 1], [0, 0, 0, 0, 0, 1, 2], [0, 0, 0, 0, 0, 0, 1]])
        labels = rng.choice(weeks, p=[0.85, 0.1, 0.05])[meter.day % 7]
        if rng.random() < 0.25:
            labels[np.abs(meter.day - rng.choice(meter.day)) > rng.integers(25, 90)] = NO_CLASS
        return self._by_date(rng, meter, labels)

    def _season(self, rng: Generator) -> tuple[np.ndarray, np.ndarray]:
        (meter,) = self._meters(rng, 1)
        classes = int(rng.choice([2, 3, 4], p=[0.85, 0.08, 0.07]))
        first = rng.normal(10, 12) if rng.random() < 0.7 else rng.uniform(0, 365)
        position = (meter.day - first) / 365.25 * classes + 0.5
        within = np.abs(position % 1 - 0.5) < rng.uniform(0.09, 0.16) * classes
        return self._by_date(rng, meter, np.where(within, np.floor(position).astype(int) % classes, NO_CLASS))

    def _customer(self, rng: Generator) -> tuple[np.ndarray, np.ndarray]:
        meters = self._meters(rng, _class_count(rng), days=int(rng.choice([70, 140])))
        share, scaling = TASK_ROWS // len(meters), rng.choice(["day", "meter", "similar"], p=[0.45, 0.35, 0.2])
        classes = []
        for meter in meters:
            days = meter.dithered(rng, _pick(rng, np.arange(len(meter.series)), share))
            size = np.abs(days).mean(1, keepdims=True) + 1e-9
            classes.append(
                days / (size if scaling == "day" else size.mean() * rng.lognormal(0, 0.5 * (scaling == "similar")))
            )
        return np.concatenate(classes), np.repeat(np.arange(len(meters)), [len(days) for days in classes])

    def _weeks(self, rng: Generator) -> tuple[np.ndarray, np.ndarray]:
        """Which group of meters? Several days in a row, often starting at any hour."""
        classes = _class_count(rng)
        meters = self._meters(rng, classes * int(rng.choice([1, 1, 2])), days=140)
        points = meters[0].series.shape[1]
        length, aligned = min(points * int(rng.choice([2, 3, 7, 14])), 1440), rng.random() < 0.4
        windows = []
        for meter in meters:
            readings = meter.dithered(rng, np.arange(len(meter.series))).ravel()
            starts = rng.integers(len(readings) - length + 1, size=TASK_ROWS // len(meters))
            windows.append(readings[(starts - aligned * (starts % points))[:, None] + np.arange(length)])
        series, labels = np.concatenate(windows), np.repeat(np.arange(len(meters)) % classes, len(windows[0]))
        sizes = np.abs(series).mean(1)[:, None] + 1e-9
        return _standardised(series) if rng.random() < 0.6 else series / sizes, labels

    def _rule(self, rng: Generator) -> tuple[np.ndarray, np.ndarray]:
        """High or low by some statistic of some part of the day, as a person might sort days."""
        days = self._background(rng)
        width = max(3, int(days.shape[1] * rng.uniform(0.15, 1)))
        part = days[:, rng.integers(max(1, days.shape[1] - width + 1)) :][:, :width]
        statistic = [part.mean(1), part.max(1), part.min(1), part.std(1), np.abs(np.diff(part)).sum(1)][rng.integers(5)]
        if rng.random() < 0.3:
            statistic = statistic / (np.abs(days).mean(1) + 1e-9)
        rank, cut = statistic.argsort().argsort() / len(days), rng.uniform(0.2, 0.8)
        clear = np.abs(rank - cut) > 0.06
        return days[clear], (rank > cut)[clear].astype(int)

    def _appliance(self, rng: Generator) -> tuple[np.ndarray, np.ndarray]:
        """Which kind of appliance? Each kind has a few makes, and the makes overlap."""
        labels = _even_labels(_class_count(rng))
        points = int(rng.choice([96, 144, 288, 480, 720, 1440, 2400], p=[0.22, 0.15, 0.2, 0.14, 0.17, 0.09, 0.03]))
        classes, makes = labels.max() + 1, int(rng.choice([1, 2, 4, 12]))
        telling = rng.random(APPLIANCE_TRAITS) < rng.uniform(0.25, 1)
        traits = (
            0.8 * rng.standard_normal(APPLIANCE_TRAITS)
            + (log_uniform(rng, 0.3, 1.1) * telling * rng.standard_normal((classes, APPLIANCE_TRAITS)))[labels]
        )
        by_make = rng.standard_normal((classes, makes, APPLIANCE_TRAITS))[labels, rng.integers(makes, size=len(labels))]
        traits += log_uniform(rng, 0.15, 1) * by_make + log_uniform(rng, 0.05, 0.4) * rng.standard_normal(traits.shape)
        series = simulate_appliance(rng, traits, points)
        if rng.random() < 0.25:
            others = rng.standard_normal(APPLIANCE_TRAITS) + 0.4 * rng.standard_normal(traits.shape)
            series += log_uniform(rng, 0.1, 2) * simulate_appliance(rng, others, points)
        if rng.random() < 0.2:  # a trace that was cut to start when the appliance switched on
            starts = np.diff(series, prepend=series[:, :1]).argmax(1)[:, None] - int(rng.uniform(0, 0.3) * points)
            series = np.take_along_axis(series, (starts + np.arange(points)) % points, 1)
        return _standardised(series) if rng.random() < 0.6 else series, labels

    def _shape(self, rng: Generator) -> tuple[np.ndarray, np.ndarray]:
        """Aligned curves that differ by class in some detail, under warping and noise."""
        labels, points = _even_labels(_class_count(rng)), int(rng.choice([24, 64, 128, 256, 512]))
        time = np.linspace(0, 1, points)

        def curves(count: int, detail: int) -> np.ndarray:
            waves = np.arange(1, detail + 1)
            return rng.standard_normal((count, detail)) / waves**0.8 @ np.cos(np.pi * waves[:, None] * time)

        classes = labels.max() + 1
        focus = np.exp(-(((time - rng.random()) / log_uniform(rng, 0.05, 1)) ** 2))
        base = curves(1, 12) + rng.random() * np.sign(curves(1, 8))
        templates = base + log_uniform(rng, 0.15, 1.5) * focus * curves(classes, int(log_uniform(rng, 4, 60)))
        warped = (time + log_uniform(rng, 0.002, 0.06) * curves(len(labels), 4)).clip(0, 1)
        series = np.stack([np.interp(at, time, templates[label]) for at, label in zip(warped, labels, strict=True)])
        series += log_uniform(rng, 0.03, 0.5) * curves(len(labels), int(log_uniform(rng, 3, 30)))
        series += log_uniform(rng, 0.005, 0.3) * rng.standard_normal(series.shape)
        return _standardised(series) if rng.random() < 0.7 else series - series.min(), labels

    def _channels(self, rng: Generator) -> tuple[np.ndarray, np.ndarray]:
        """Phases or quantities that move together. The classes show in all of them, or in just one."""
        faults = rng.random() < 0.6
        if faults:
            days = self._background(rng)
            labels = (np.arange(len(days)) < len(days) * 3 // 10).astype(int)
        else:
            days, labels = (self._daytype if rng.random() < 0.5 else self._season)(rng)
        count = int(rng.choice([2, 3]))
        own = log_uniform(rng, 0.02, 0.4) * red_noise(rng, (len(days), count, days.shape[1]), log_uniform(rng, 0.3, 30))
        series = days[:, None] * np.exp(own + rng.normal(0, 0.4, (count, 1)))
        if rng.random() < 0.4:
            series[:, 1:] = series[rng.permutation(len(days)), 1:]
        if faults:
            fixed = rng.integers(count) if rng.random() < 0.5 else None
            for rows in np.array_split(np.flatnonzero(labels), rng.integers(1, 6)):
                channel = rng.integers(count) if fixed is None else fixed
                series[rows, channel] = Fault.draw(rng).apply(rng, series[rows, channel])
        return series, labels


def _standardised(series: np.ndarray) -> np.ndarray:
    return (series - series.mean(1, keepdims=True)) / (series.std(1, keepdims=True) + 1e-9)
