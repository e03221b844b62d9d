"""The recognizer from Python, by sample rate and emission count."""

from collections.abc import Iterator

from wser.benchmark.band import generate_band
from wser.benchmark.timing import BenchmarkConfig, BenchmarkRow, measure_duration_s
from wser.dsp.tuner import Samples
from wser.engine.model import Model, load
from wser.sensing.recognizer import Recognizer, get_window_length

_BANDS = (
    (48e3, 0),
    (48e3, 3),
    (2.4e6, 0),
    (2.4e6, 10),
    (2.4e6, 50),
    (10e6, 10),
    (20e6, 0),
    (20e6, 50),
)
DEFAULT_RATE, DEFAULT_EMISSION_COUNT = 2.4e6, 10


def generate_default_band() -> Samples:
    return generate_band(DEFAULT_RATE, DEFAULT_EMISSION_COUNT, 4 * get_window_length(DEFAULT_RATE))


def count_emissions(model: Model, rate: float, samples: Samples, repeats: int, cores: int) -> int:
    """Return the number of emissions found."""
    recognizer = Recognizer(model, rate, threads=cores)
    reports = [report for _ in range(repeats) for report in recognizer.push(samples)]
    reports += recognizer.flush()
    recognizer.close()
    return sum(report["final"] for report in reports)


def _benchmark_band(
    model: Model, rate: float, emissions: int, config: BenchmarkConfig
) -> BenchmarkRow:
    samples, cores, emission_counts = (
        generate_band(rate, emissions, 2 * get_window_length(rate)),
        config.cores,
        [],
    )
    single_pass_s = measure_duration_s(lambda: count_emissions(model, rate, samples, 1, cores))
    repeats = max(cores, round(2 * config.seconds / single_pass_s))
    duration_s = measure_duration_s(
        lambda: emission_counts.append(count_emissions(model, rate, samples, repeats, cores))
    )
    case = f"{rate / 1e6:g} MS/s, {emissions} emissions ({emission_counts[0]} found)"
    return BenchmarkRow(
        case, repeats * len(samples) / duration_s / 1e6, "MS/s", "real time", rate / 1e6
    )


def benchmark_recognizer(config: BenchmarkConfig) -> Iterator[BenchmarkRow]:
    model = load("air", config.device, threads=1)
    return (_benchmark_band(model, rate, emissions, config) for rate, emissions in _BANDS)
