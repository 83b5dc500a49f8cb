import numpy as np
import pandas as pd
import pytest

from gridlm import InputError
from gridlm.trainers.meta_data import read_meters


def test_a_folder_of_meters_may_hold_other_files_and_folders(tmp_path):
    stamps = pd.date_range("2024-01-01", periods=24 * 30, freq="h")
    for size, folder in enumerate(("north", "south"), 1):
        (tmp_path / folder).mkdir()
        rows = pd.DataFrame({"time": stamps, "kwh": size * (1.5 + stamps.hour % 7)})
        rows.to_csv(tmp_path / folder / "meter.csv", index=False)
    (tmp_path / "README.md").write_text("Our meters.")
    (tmp_path / "labels.csv").write_text("date,label\n2024-01-02,idle\n")
    assert [np.min(meter.series) for meter in read_meters([str(tmp_path)]).values()] == [1.5, 3]
    with pytest.raises(InputError, match=r"labels\.csv"):
        read_meters([str(tmp_path / "labels.csv")])
