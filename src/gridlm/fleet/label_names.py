"""What a label's name says about its class. The model never reads names; flagging and sharing do."""

from collections.abc import Iterable

NORMAL_NAMES = frozenset({"normal", "ok", "good", "healthy", "正常"})
FAULT_NAMES = frozenset({"abnormal", "anomaly", "fault", "outage", "theft", "异常", "故障", "停电", "窃电"})


def normal_classes(classes: Iterable[str]) -> set[str]:
    return {name for name in classes if name.casefold() in NORMAL_NAMES}


def fault_classes(classes: Iterable[str]) -> set[str]:
    return {name for name in classes if name.casefold() in FAULT_NAMES}
