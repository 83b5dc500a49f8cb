"""The load-curve scenarios of `interfaces.py`. Meters are SimBench's profiles, rescaled and with noise added."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from scenario import Scenario, gridlm

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd

Work = Callable[[], object]

YEAR, POINTS = 364, 96
FIRST_DAY = "2016-01-01"  # a Friday
LABELLED = {3: "working", 11: "working", 68: "working", 1: "idle", 9: "idle", 72: "idle"}  # by the day's number


def readings(data: Path, meters: int, days: int = YEAR) -> "np.ndarray":
    """(meters, days, POINTS)"""
    import numpy as np
    import pandas as pd

    rows = pd.read_parquet(data / "meters/simbench_profiles_15min.parquet")
    profiles = [values.to_numpy("float32")[: YEAR * POINTS] for _, values in rows.groupby("meter")["value"]]
    rng = np.random.default_rng(0)
    load = np.stack([np.resize(profiles[meter % len(profiles)], (days, POINTS)) for meter in range(meters)])
    load *= rng.uniform(5, 500, (meters, 1, 1))
    load *= 1 + 0.03 * rng.standard_normal(load.shape, "float32")
    return load.round(2)


def long_table(load: "np.ndarray") -> "pd.DataFrame":
    """A reading per row, sorted by meter."""
    import numpy as np
    import pandas as pd

    stamps = pd.date_range(FIRST_DAY, periods=load[0].size, freq="15min", unit="s")
    names = pd.Categorical([f"{number:08}" for number in range(len(load))])
    return pd.DataFrame({"meter": names.repeat(len(stamps)), "time": np.tile(stamps, len(load)), "kwh": load.ravel()})


def write_labels(_: Path, meters: int) -> None:
    """labels.csv labels six days of every meter, and few.csv those of the first."""
    import pandas as pd

    days = pd.DataFrame({"date": pd.Timestamp(FIRST_DAY) + pd.to_timedelta(list(LABELLED), "D")})
    names = pd.DataFrame({"meter": [f"{number:08}" for number in range(meters)]})
    labels = names.merge(days.assign(label=list(LABELLED.values())), how="cross")
    labels.to_csv("labels.csv", index=False)
    labels.head(len(days)).to_csv("few.csv", index=False)


def write_csv(data: Path, meters: int) -> None:
    import pyarrow as pa
    import pyarrow.csv

    table = pa.Table.from_pandas(long_table(readings(data, meters)))
    with open("meters", "wb") as file:
        file.write(b"meter,time,kwh\n")
        pyarrow.csv.write_csv(table, file, pyarrow.csv.WriteOptions(include_header=False, quoting_style="none"))


def write_workbook(data: Path, meters: int) -> None:
    """A day per row."""
    import pandas as pd

    load = readings(data, meters)
    clocks = [f"{point // 4:02}:{point % 4 * 15:02}" for point in range(POINTS)]
    keys = long_table(load)[::POINTS].set_index(["meter", "time"]).index.rename(["meter", "date"])
    days = pd.DataFrame(load.reshape(-1, POINTS).astype(float).round(2), keys, clocks).reset_index()
    with open("meters", "wb") as file:
        days.to_excel(file, index=False, engine="xlsxwriter")


def write_files(data: Path, meters: int) -> None:
    """A file of four weeks for each meter."""
    Path("meters").mkdir()
    for name, rows in long_table(readings(data, meters, 28)).groupby("meter"):
        rows.drop(columns="meter").to_csv(f"meters/m{name}.csv", index=False)


def write_parquet_by_time(data: Path, meters: int) -> None:
    """Four weeks, with the meters' readings interleaved."""
    long_table(readings(data, meters, 28)).sort_values("time", kind="stable").to_parquet("meters", index=False)


def write_fleet(data: Path, meters: int) -> None:
    long_table(readings(data, meters)).to_parquet("meters", index=False)
    write_labels(data, meters)


def write_saved_fleet(data: Path, meters: int) -> None:
    from gridlm import classify_days

    write_fleet(data, meters)
    classify_days("meters", "labels.csv", save="kept")


def write_history(data: Path, days: int) -> None:
    long_table(readings(data, 1, days)).to_parquet("meters", index=False)


def write_days(data: Path, days: int) -> None:
    import numpy as np

    np.save("days.npy", readings(data, 1, YEAR + days)[0])


def read_meters(_: int) -> Work:
    from gridlm.datasets_scripts.meters import open_meters

    return lambda: sum(len(days.dates) for days in open_meters("meters").read())


def read_labels(_: int) -> Work:
    from gridlm.datasets_scripts import labels

    return lambda: labels.read_labels("labels.csv")


def pandas_reads(pattern: str, reader: str, **options: object) -> Callable[[int], Work]:
    """Told the layout, pandas only parses the files: it does not check them or cut them into days."""

    def job(_: int) -> Work:
        import pandas as pd

        return lambda: [getattr(pd, reader)(path, **options) for path in Path().glob(pattern)]

    return job


def quant_on_fleet(meters: int) -> Work:
    import pandas as pd
    from aeon.classification.interval_based import QUANTClassifier

    def work() -> None:
        labels = pd.Series(LABELLED).to_numpy(str)
        for days in pd.read_parquet("meters")["kwh"].to_numpy().reshape(meters, YEAR, POINTS):
            QUANTClassifier(random_state=0).fit(days[list(LABELLED)], labels).predict(days)

    return work


def _examples_and_days() -> tuple["np.ndarray", "np.ndarray", "np.ndarray"]:
    import numpy as np

    days = np.load("days.npy")
    return days[list(LABELLED)], np.array(list(LABELLED.values())), days[YEAR:]


def estimator(_: int) -> Work:
    from gridlm import MICLClassifier

    examples, labels, days = _examples_and_days()
    classifier = MICLClassifier().fit(examples, labels)
    return lambda: classifier.fit(examples, labels).predict(days)


def quant(_: int) -> Work:
    from aeon.classification.interval_based import QUANTClassifier

    examples, labels, days = _examples_and_days()
    classifier = QUANTClassifier(random_state=0).fit(examples, labels)
    return lambda: classifier.fit(examples, labels).predict(days)


def pipeline(_: int) -> Work:
    import transformers

    import gridlm

    examples, labels, days = _examples_and_days()
    pipe = transformers.pipeline("time-series-classification", model=gridlm.DEFAULT_MODEL, device="cpu")
    return lambda: pipe(days, examples=examples, labels=labels)


def python(program: str) -> list[str]:
    return [sys.executable, "-c", program]


CSV = {"dtype": {"meter": str}, "parse_dates": ["time"]}
FLEET = (1, 30, 300)
CLASSIFY = "classify meters --out out/days.csv"
META_TRAIN = "--max_steps {size} --eval_episodes 16 --output_dir out/model --report_to none"
TYPER_HELP = "import typer; typer.run(lambda: None)"
LOAD_MODEL = "import gridlm, transformers; transformers.AutoModel.from_pretrained(gridlm.DEFAULT_MODEL)"
LOAD_GPT2 = "import transformers; transformers.AutoModel.from_pretrained('openai-community/gpt2', n_layer=2)"

# fmt: off
SCENARIOS = [
    Scenario("help", "run", (1,), None, gridlm("--help"), [*python(TYPER_HELP), "--help"], "an empty Typer app"),
    Scenario("load-model", "run", (1,), None, python(LOAD_MODEL), python(LOAD_GPT2), "GPT-2 alone"),
    Scenario("read-csv", "meters", (1, 10, 100), write_csv, read_meters,
             pandas_reads("meters", "read_csv", **CSV), "pandas"),
    Scenario("read-xlsx", "meters", (1, 3, 30), write_workbook, read_meters,
             pandas_reads("meters", "read_excel", engine="calamine"), "pandas"),
    Scenario("read-parquet", "meters", (1, 1000, 10_000), write_parquet_by_time, read_meters,
             pandas_reads("meters", "read_parquet"), "pandas"),
    Scenario("read-files", "files", (1, 100, 1000), write_files, read_meters,
             pandas_reads("meters/*", "read_csv", **CSV), "pandas"),
    Scenario("read-labels", "meters", (1, 10_000, 100_000), write_labels, read_labels,
             pandas_reads("labels.csv", "read_csv", parse_dates=["date"]), "pandas"),
    Scenario("estimator", "days", (1, 10_000, 100_000), write_days, estimator, quant, "QUANT"),
    Scenario("pipeline", "days", (1, 10_000, 100_000), write_days, pipeline),
    Scenario("classify", "meters", FLEET, write_fleet, gridlm(f"{CLASSIFY} --labels labels.csv"),
             quant_on_fleet, "QUANT"),
    Scenario("classify-report", "meters", FLEET, write_fleet,
             gridlm("classify meters --labels labels.csv --out out/days.xlsx --report out/days.html")),
    Scenario("classify-shared", "meters", FLEET, write_fleet, gridlm(f"{CLASSIFY} --labels few.csv")),
    Scenario("classify-saved", "meters", FLEET, write_saved_fleet, gridlm(f"{CLASSIFY} --classifier kept")),
    Scenario("suggest", "meters", FLEET, write_fleet, gridlm("suggest meters --out out/a.csv --report out/a.html")),
    Scenario("suggest-history", "days", (28, 1100, 11_000), write_history, gridlm("suggest meters --out out/a.csv")),
    Scenario("evaluate", "meters", FLEET, write_fleet, gridlm("evaluate meters --labels labels.csv")),
    Scenario("meta-train", "steps", (1, 10, 100), None,
             [sys.executable, "-m", "gridlm.trainers.meta_train", *META_TRAIN.split()]),
]
# fmt: on
