import numpy as np
import pytest
import torch

from gridlm.modeling.series import align, resample
from gridlm.modeling.series_features import FEATURES, extract_features


@pytest.mark.parametrize("points", [1, 2, 15, 16, 23, 24, 92, 100, 1440, 5000])
def test_any_length_gives_finite_features_that_ignore_the_unit(points):
    days = np.random.default_rng(points).gamma(1, 1, (4, points)).round(1)
    days[1], days[2], days[3] = 0, 5, days[3] - 1
    features, scaled = extract_features(days), extract_features(days * 1e9)
    assert features.shape == (4, 1, FEATURES)
    assert features.isfinite().all()
    torch.testing.assert_close(scaled[..., 0], features[..., 0] * 1e9)
    torch.testing.assert_close(scaled[..., 1:], features[..., 1:], atol=1e-3, rtol=0)


def test_ragged_lists_keep_their_order_and_the_input_is_untouched():
    rng = np.random.default_rng(0)
    days = [rng.random(points) for points in (96, 24, 96, 100)]
    days[2][:5] = np.nan
    torch.testing.assert_close(extract_features(days), torch.cat([extract_features([day]) for day in days]))
    assert np.isnan(days[2]).sum() == 5


def test_a_missing_reading_is_bridged_and_is_never_a_zero():
    ramp = np.arange(1.0, 25)
    gappy = np.where((ramp > 5) & (ramp < 9), np.nan, ramp)
    torch.testing.assert_close(extract_features([gappy], resample_to=24), extract_features([ramp], resample_to=24))


def test_days_of_a_clock_change_keep_their_hours():
    day = np.arange(24.0)
    np.testing.assert_array_equal(align(np.delete(day, 2), 24), np.where(day == 2, np.nan, day))
    np.testing.assert_array_equal(align(np.insert(day, 2, 2), 24), day)
    assert np.isnan(align(np.ones((2, 21)), 24)).sum(1).tolist() == [3, 3]


def test_resampling_averages_what_is_there():
    np.testing.assert_allclose(resample(np.array([1, 3, np.nan, 5, np.nan, np.nan]), 3), [2, 5, np.nan])
    np.testing.assert_allclose(resample(np.array([[1.0, 2], [3, np.nan]]), 4), [[1, 1, 2, 2], [3, 3, np.nan, np.nan]])
    np.testing.assert_allclose(resample(np.array([3.0, 6, 9]), 2), [4, 8])


@pytest.mark.parametrize(
    ("series", "message"),
    [
        ([[1, 2], [1, np.inf]], r"series\[1\] has an infinite"),
        ([[1, 2], [np.nan, np.nan]], r"series\[1\] has no readings"),
        ([1.0, 2.0], "single numbers"),
        ([["a", "b"]], "series of numbers"),
        ([[]], "1 to 100,000 points"),
        (np.ones((1, 100_001)), "1 to 100,000 points"),
        (np.ones((1, 96, 3)), "at most 16 channels"),
        ([np.ones(24), np.ones((2, 24))], "2 channels"),
        ([[1e300, 1e300]], "beyond 1e38"),
        ([], "empty"),
    ],
)
def test_bad_series_are_named(series, message):
    with pytest.raises(ValueError, match=message):
        extract_features(series)
