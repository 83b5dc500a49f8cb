"""The main job: meter data and a few labels in; a table, a report and a reusable classifier out."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from gridlm._common import InputError, atomic_path
from gridlm.datasets_scripts.matched_labels import Labels
from gridlm.datasets_scripts.meter_files import list_files, short_names
from gridlm.datasets_scripts.meters import BadMeter, MeterSource, ReadOptions, Source, open_meters
from gridlm.fleet.lessons import LabelBook, Teacher, select_meters
from gridlm.fleet.processes import is_main_process, local_device, map_batches
from gridlm.fleet.results import MeterResult, day_rows, meter_row, rank_meters
from gridlm.fleet.setup import Prior, count_meters, loading_model, new_classifier
from gridlm.outputs import Place, check_outputs, paths_of
from gridlm.report import Language
from gridlm.tables import open_table

if TYPE_CHECKING:
    from gridlm.fleet.saved import FolderWriter
    from gridlm.report.days import DaysReport


@dataclass(frozen=True)
class Classification:
    """What `classify_days` found."""

    understood: str  # the reader's account of the input
    remarks: list[str]
    counts: dict[str, int]  # days per label; "" counts those that were only ranked by novelty
    ranking: pd.DataFrame  # a row per meter, those that need attention first
    days: pd.DataFrame | None  # a row per day, unless they went to a file


def classify_days(
    meters: Source,
    labels: Labels | None = None,
    *,
    classifier: Place | None = None,
    out: Place | None = None,
    report: Place | None = None,
    ranking: Place | None = None,
    save: Place | None = None,
    lang: Language = "en",
    flag: Sequence[str] = (),
    only: Sequence[str] = (),
    prior: Prior = "estimate",
    model: str | None = None,
    device: str | None = None,
    options: ReadOptions | None = None,
    progress: bool = False,
) -> Classification | None:
    """Classify every day of every meter, by `labels` or by a saved `classifier`.

    The arguments are the options of `gridlm classify`. Meters are read and written a batch at a time, and the
    outputs appear only once all is done. Under `accelerate launch`, every process but the first returns None.
    """
    if (labels is None) == (classifier is None):
        raise InputError("Give either --labels, or --classifier with a folder that --save wrote earlier.")
    if classifier is not None and (save is not None or model is not None or prior != "estimate"):
        raise InputError("--classifier is used as it was saved. --save, --model and --prior go with --labels.")
    if is_main_process():
        check_outputs([meters, labels, classifier], [out, ranking], report, save)
    source = open_meters(meters, options)
    names = select_meters(source, only)
    unnamed = _is_named_after_file(meters, source)
    book = LabelBook(labels, source, options).require_labels() if labels is not None else None
    # These import torch, which bad input should not have to wait for.
    from gridlm.fleet.run import BatchClassifier
    from gridlm.fleet.saved import FolderWriter, open_saved
    from gridlm.report.days import DaysReport

    teacher: Teacher
    if book is not None:
        teacher = book
        template = new_classifier(model, local_device(device), prior, book.classes)
    else:
        with loading_model(f"the model that {classifier} uses", device):
            teacher = saved = open_saved(Path(classifier or ""), source.meters, unnamed, local_device(device))
        template = saved.template
    if unknown := sorted(set(flag) - set(teacher.classes)):
        raise InputError(f"--flag {unknown[0]}: there is no such label. The labels are {', '.join(teacher.classes)}.")

    batches = map_batches(source, names, BatchClassifier(teacher, template, flag, saving=save is not None))
    if not is_main_process():
        for _ in batches:
            pass
        return None
    page = DaysReport(teacher.classes, lang) if report is not None else None
    with ExitStack() as outputs:
        scratch = {
            name: outputs.enter_context(atomic_path(path))
            for name, path in {"out": out, "report": report, "ranking": ranking, "save": save}.items()
            if path is not None
        }
        folder = FolderWriter(scratch["save"], unnamed) if save is not None else None
        found = _collect(count_meters(batches, len(names), progress), source, teacher, scratch.get("out"), page, folder)
        if folder is not None:
            folder.close()
        if page is not None:
            page.write(scratch["report"], found.ranking)
        if ranking is not None:
            with open_table(scratch["ranking"]) as add_rows:
                add_rows(found.ranking)
    return found


def _is_named_after_file(meters: Source, source: MeterSource) -> bool:
    if len(source.meters) > 1:
        return False
    if isinstance(meters, pd.DataFrame):
        return source.meters == ["meter"]
    together, names = short_names(list(list_files(paths_of(meters))))
    return source.meters[0] in {together, *names.values()}


def _collect(
    batches: Iterator[list[MeterResult | BadMeter]],
    source: MeterSource,
    teacher: Teacher,
    out: Path | None,
    page: "DaysReport | None",
    folder: "FolderWriter | None",
) -> Classification:
    kept: list[pd.DataFrame] = []
    counts: Counter[str] = Counter()
    meter_rows: list[dict[str, Any]] = []
    remarks = list(teacher.remarks)
    with open_table(out) if out is not None else nullcontext(kept.append) as add_rows:
        for batch in batches:
            add_rows(day_rows(batch))
            meter_rows += map(meter_row, batch)
            for result in batch:
                if page is not None:
                    page.add(result)
                if isinstance(result, MeterResult):
                    counts.update(result.labels.tolist())
                    remarks += result.remarks
                    if folder is not None:
                        folder.add(result)
    if not counts:
        raise InputError(f"No meter could be classified. {meter_rows[0]['meter']}: {meter_rows[0]['problem']}")
    days = pd.concat(kept, ignore_index=True) if kept else None
    understood = source.summary([row["meter"] for row in meter_rows])
    return Classification(understood, remarks, dict(counts.most_common()), rank_meters(meter_rows), days)
