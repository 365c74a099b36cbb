import edfio
import numpy as np
import pandas as pd
import pytest
from scipy import signal
from scipy.integrate import simpson

from streetphys_core.errors import InputError, OptionNeeded
from streetphys_core.signals.eeg import CleanEeg, band_powers, band_ratios, clean_eeg, to_microvolts


def brain(rate, seconds=40, seed=0):
    """The same 1/f signal at any rate."""
    rng = np.random.default_rng(seed)
    hz, phases = rng.uniform(1, 40, 120), rng.uniform(0, 2 * np.pi, 120)
    t = np.arange(round(seconds * rate)) / rate
    return sum(6 / np.sqrt(f) * np.sin(2 * np.pi * f * t + p) for f, p in zip(hz, phases, strict=True))


def powers_of(samples, rate):
    return band_powers(clean_eeg(samples, rate))


def ratios_of(samples, rate):
    return band_ratios([powers_of(samples, rate)])


def test_band_powers_are_scipys_welch_and_simpson():
    samples = brain(250)
    ends = [2, 7.5, 19.204, 40]
    powers = band_powers(CleanEeg(samples, np.zeros(len(samples), bool), 250), ends_s=ends)
    for end in ends:
        hz, density = signal.welch(samples[: round(end * 250)][-500:], 250, nperseg=500)
        expected = [simpson(density[2 * a : 2 * b + 1], dx=hz[1]) for a, b in [(4, 8), (8, 13), (13, 30)]]
        assert powers.loc[end].tolist() == pytest.approx(expected, rel=1e-9)


def test_windows_outside_the_recording_are_gaps():
    clean = clean_eeg(brain(128, 10.5), 128)
    powers = band_powers(clean)
    assert powers.index.name == "t"
    assert powers["alpha"].notna().to_dict() == {t: t >= 2 for t in range(11)}
    assert band_powers(clean, ends_s=[-5, 1.9, 10.6, np.nan]).isna().all(axis=None)


@pytest.mark.parametrize("rate", [100, 128, 160, 199.8, 256, 500, 1000])
def test_ratios_do_not_depend_on_the_rate(rate):
    assert (ratios_of(brain(rate), rate) / ratios_of(brain(2000), 2000) - 1).abs().max(axis=None) < 0.04


@pytest.mark.parametrize("mains", [50, 60])
@pytest.mark.parametrize("rate", [100, 125, 2000])
def test_offset_and_strong_hum_change_nothing(rate, mains):
    samples = brain(rate)
    hum = 2000 * np.sin(2 * np.pi * mains * np.arange(len(samples)) / rate + 1)
    change = ratios_of(61_000 + samples + hum, rate) / ratios_of(samples, rate) - 1
    assert (change.loc[4:38].abs() < 0.02).all(axis=None)


DAMAGE = {
    "spike": lambda x, t: x + 700_000 * (t == 20),
    "step": lambda x, t: x + 30_000 * (t >= 20),
    "lost": lambda x, t: np.where((t >= 20) & (t < 20.3), np.nan, x + 5000),
    "railed": lambda x, t: np.where((t >= 20) & (t < 20.3), 187_500, x),
    "flat": lambda x, t: np.where((t >= 20) & (t < 20.3), 0, x),
    "blink": lambda x, t: x + 350 * np.exp(-(((t - 20) / 0.1).clip(-9, 9) ** 2)),
}


@pytest.mark.parametrize("kind", DAMAGE)
@pytest.mark.parametrize("rate", [128, 2000])
def test_an_artefact_is_repaired_and_stays_where_it_is(rate, kind):
    samples = brain(rate)
    t = np.arange(len(samples)) / rate
    clean = clean_eeg(DAMAGE[kind](samples, t), rate)
    assert clean.repaired[np.abs(t - 20) < 0.09].all()
    assert not clean.repaired[np.abs(t - 20) > 0.6].any()
    assert np.abs(clean.samples_uv).max() <= 150
    change = (band_powers(clean) / powers_of(samples, rate) - 1).drop([0, 1, 20, 21, 22])
    assert (change.abs() < 0.01).all(axis=None)


def test_a_strong_alpha_rhythm_is_no_artefact():
    alpha = 200 * np.sin(2 * np.pi * 10 * np.arange(40 * 250) / 250)
    assert not clean_eeg(brain(250) + alpha, 250).repaired[250:-250].any()
    assert clean_eeg(brain(250) + 2 * alpha, 250).repaired.all()


def test_a_long_burst_of_noise_is_a_gap_that_spares_its_neighbours():
    samples = brain(250, 60)
    noisy = samples.copy()
    noisy[20 * 250 : 35 * 250] += np.random.default_rng(0).normal(0, 50_000, 15 * 250)
    change = powers_of(noisy, 250) / powers_of(samples, 250) - 1
    assert change.loc[21:36].isna().all(axis=None)
    assert (change.drop([0, 1, *range(20, 38)]).abs() < 0.02).all(axis=None)


@pytest.mark.parametrize("samples", [[], [1.0], np.zeros(2000), np.full(2000, np.nan), np.full(2000, np.inf)])
def test_no_signal_gives_only_gaps(samples):
    assert ratios_of(samples, 200).isna().all(axis=None)


def test_a_rate_below_100_hz_is_refused():
    with pytest.raises(InputError, match="64 samples a second"):
        clean_eeg(np.zeros(640), 64)


def steady(theta, alpha, beta):
    return pd.DataFrame({"theta": theta, "alpha": alpha, "beta": beta}, range(100), dtype=float)


@pytest.mark.parametrize("channels", [2, 3])
def test_a_channel_that_drops_out_leaves_no_step(channels):
    powers = [steady(30, 10, 20), steady(30, 80, 10), steady(30, 20, 10)][:channels]
    powers[0].loc[20:] = np.nan
    assert band_ratios(powers)["beta_alpha"].tolist() == pytest.approx([0.5] * 100)


@pytest.mark.parametrize("bad", [(0, 0, 0), (0.004, 0.005, 0.017), (400, 500, 1700), (np.nan,) * 3])
def test_a_dead_or_noisy_channel_is_left_out(bad):
    ratios = band_ratios([steady(*bad), steady(30, 40, 10)])
    assert ratios.to_numpy() == pytest.approx(np.tile([0.25, 3], (100, 1)))


def test_units_are_read_as_files_spell_them():
    factors = {"V": 1e6, "Volts": 1e6, "mV": 1e3, "millivolt": 1e3, "nV": 1e-3}
    factors |= dict.fromkeys(["uV", "\N{MICRO SIGN}V", "\N{GREEK SMALL LETTER MU}V", " UV ", "microvolts"], 1)
    assert {unit: to_microvolts([1], unit)[0] for unit in factors} == factors


@pytest.mark.parametrize("unit", ["", "counts", "kV", "?V", "\N{REPLACEMENT CHARACTER}V", "uV/ms"])
def test_an_unknown_unit_is_asked_for(unit):
    with pytest.raises(OptionNeeded) as raised:
        to_microvolts([1], unit)
    assert raised.value.option == "unit"


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("S001_eyes_open", 1.10),
        ("S001_eyes_closed", 0.18),
        ("S004_eyes_open", 1.30),
        ("S004_eyes_closed", 0.14),
    ],
)
def test_closing_the_eyes_lowers_beta_alpha_as_in_the_reference(real_data, name, expected):
    channel = edfio.read_edf(real_data / "eeg" / f"{name}.edf").get_signal("O1..")
    powers = powers_of(channel.data, channel.sampling_frequency)
    assert powers["beta"].mean() / powers["alpha"].mean() == pytest.approx(expected, rel=0.15)
    assert powers["alpha"].count() >= 55


def test_real_spikes_cost_under_a_second_each(real_data):
    clean = clean_eeg(pd.read_csv(real_data / "eeg" / "emotiv_spikes_128hz.csv")["O1"], 128)
    assert clean.repaired[[898, 10386, 11509]].all()
    assert clean.repaired.sum() < 4 * 128
    total = band_powers(clean).sum(axis=1, skipna=False)
    assert total.max() < 6 * total.median()
