"""Following transmitters from window to window, and reporting them as emissions."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from typing import NamedTuple

from wser.analysis.catalogue import System
from wser.analysis.measurement import EmissionMeter
from wser.dsp.band import Band
from wser.dsp.tuner import Samples
from wser.emissions.schema import Emission
from wser.families import UNKNOWN, get_family
from wser.sensing.bursts import get_max_gap
from wser.sensing.detections import Detection
from wser.sensing.filters import EmissionFilter

_REPORT_INTERVAL_S = 1.0
_MAX_MEASUREMENTS_PER_WINDOW = 2
_SPEECH_PAUSE_S = 1.0
_MAX_NBFM_WIDTH_HZ, _VOICE_CHANNEL_HZ = 40e3, 9e3
_MIN_PROBABILITY, _CERTAIN = 0.65, 0.9
_CONFIDENT = 0.85
_CALIBRATION_EXPONENT = 1.45  # fitted with benchmarks/validation.py
_MIN_IOU = 0.35
_MAX_POWER_RATIO = 5  # of one transmitter's detections whose widths differ
# A steady line is taken for a receiver's spur if it is under both of these.
_SPUR_OVER_CAPTURE_NOISE, _SPUR_OVER_NOISE_DENSITY_HZ = 10**-1.15, 10**5.2
_MAX_COMB_OVER_CAPTURE_NOISE, _MIN_COMB_LINES = 1.0, 6  # of those within 15 dB, or stronger


@dataclass(frozen=True)
class CaptureSegment:
    """A run of samples with no retune, rate change or overflow in it."""

    sample_rate: float
    centre_hz: float | None = None
    start_s: float = 0
    time: datetime | None = None  # of its first sample


class Window(NamedTuple):
    """In samples since the segment began."""

    start: int
    stop: int
    skipped_count: int  # of the samples before it, which were not searched


class Track:
    def __init__(self, first: Detection, meter: EmissionMeter) -> None:
        self.evidence, self.band = first.evidence, first.band
        self.start, self.stop = first.start, first.stop
        self.power, self.noise_density = first.power, first.noise_density
        self.last_band = first.band
        self._weight = self._get_weight(first)
        self.reaches_window_end = False
        self.id: int | None = None
        self.last_report: tuple[str, int] | None = None  # the label, and the stop
        self.meter = meter

    @staticmethod
    def _get_weight(detection: Detection) -> float:
        """The band of AM and FM is that of their speech, so a pause says little of it."""
        evidence = detection.evidence
        if not evidence.is_modulated:
            return 1e-3 * evidence.weight * detection.band.width
        return evidence.weight * detection.band.width

    def is_sideband_of(self, other: "Track", channel_width: float) -> bool:
        """Return whether this is a weaker part of an AM or FM signal, such as a stereo pilot."""
        distance = abs(self.band.centre - other.band.centre)
        if self.power > 2 * other.power or 2 * distance > max(other.band.width, channel_width):
            return False
        shared_time = min(self.stop, other.stop) - max(self.start, other.start)
        is_part = 2 * self.band.width < other.band.width or 10 * self.power < other.power
        label = other.evidence.classification.label
        return (
            is_part
            and shared_time > 0.6 * (self.stop - self.start)
            and get_family(label) in ("am", "fm")
            and (label != "SSB" or 2 * distance < other.band.width)
        )

    def is_tone_of(self, other: "Track") -> bool:
        """Return whether this is one tone of an FSK signal, which alone looks like OOK."""
        if abs(self.band.centre - other.band.centre) > 0.65 * other.band.width:
            return False
        shared_time = min(self.stop, other.stop) - max(self.start, other.start)
        families = [get_family(track.evidence.classification.label) for track in (self, other)]
        return (
            families == ["ook", "fsk"]
            and 2.5 * self.band.width < other.band.width
            and shared_time > 0.9 * (self.stop - self.start)
            and other.is_credible
        )

    @property
    def is_credible(self) -> bool:
        """A signal whose family is in doubt must be the more certain to exist."""
        real, classification = self.evidence.real_probability, self.evidence.classification
        return real >= _CERTAIN or real * classification.family_confidence >= _MIN_PROBABILITY

    def compute_affinity(self, detection: Detection) -> float:
        """Return how well a detection continues this track: 0 if it is of another transmitter."""
        overlap = max(
            self.band.compute_overlap(detection.band),
            self.last_band.compute_overlap(detection.band),
        )
        if overlap <= 0:
            return 0
        evidences = self.evidence, detection.evidence
        are_modulated = all(evidence.is_modulated for evidence in evidences)
        if are_modulated and detection.start >= self.stop:
            first, second = (evidence.classification for evidence in evidences)
            are_confident = min(first.family_confidence, second.family_confidence) > _CONFIDENT
            if are_confident and get_family(first.label) != get_family(second.label):
                return 0
        iou = max(band.compute_iou(detection.band) for band in (self.band, self.last_band))
        # Speech narrows and widens a signal, about the same carrier and at the same power.
        is_nested = overlap > 0.7 * min(self.band.width, detection.band.width)
        has_same_power = 1 / _MAX_POWER_RATIO < detection.power / self.power < _MAX_POWER_RATIO
        are_lines = not any(evidence.is_modulated for evidence in evidences)
        return iou if iou > _MIN_IOU or are_lines or (is_nested and has_same_power) else 0

    def add(self, detection: Detection) -> None:
        weight = self._get_weight(detection)
        self._weight += weight
        fraction = weight / self._weight
        edges = zip(self.band, detection.band, strict=True)
        self.band = Band(*(old + fraction * (new - old) for old, new in edges))
        self.last_band = detection.band
        self.power += fraction * (detection.power - self.power)
        self.noise_density += fraction * (detection.noise_density - self.noise_density)
        self.start, self.stop = min(self.start, detection.start), max(self.stop, detection.stop)
        self.evidence = self.evidence.merge(detection.evidence)


class Tracker:
    """Tracks within one segment, over windows that start every `hop` samples and share `overlap`.

    A burst that lies wholly in the overlap is taken from the window whose edge it is further from.
    """

    def __init__(
        self,
        segment: CaptureSegment,
        ids: Iterator[int],
        hop: int,
        overlap: int,
        emission_filter: EmissionFilter,
        systems: Sequence[System],
    ) -> None:
        self._segment, self._ids, self._hop, self._overlap = segment, ids, hop, overlap
        self.filter, self._systems = emission_filter, systems
        self._tracks: list[Track] = []
        self._deferred: list[Detection] = []  # near the end of the last window
        self._window = Window(0, 0, 0)

    def _get_timeout(self, track: Track, may_be_missed: bool) -> float:
        """Return how many samples a track may be silent for."""
        rate = self._segment.sample_rate
        label = track.evidence.classification.label
        is_voice = get_family(label) in ("am", "fm")
        # In a pause, SSB sends nothing, and a carrier at 0 Hz is taken for the DC offset.
        if label == "SSB" or (is_voice and abs(track.band.centre) < track.band.width / 8):
            return _SPEECH_PAUSE_S * rate
        timeout = get_max_gap(track.band, rate, is_keyed=not is_voice)
        # A signal that was not seen to stop or to start again is more likely missed than absent.
        if may_be_missed and track.reaches_window_end:
            return max(timeout, 1.1 * self._hop, is_voice * _SPEECH_PAUSE_S * rate)
        return timeout

    def update(
        self,
        detections: list[Detection],
        window: Window,
        on_frames: Callable[[Emission, Samples], None] | None,
    ) -> list[Emission]:
        """Take the detections of the next window, and return the reports."""
        if window.start < self._window.stop:
            taken_until = self._window.stop - self._overlap // 2
            detections = [item for item in detections if item.stop > taken_until]
        else:
            self._assign(self._deferred, on_frames)
        self._window, taken_until = window, window.stop - self._overlap // 2
        self._deferred = [item for item in detections if item.start >= taken_until]
        self._assign([item for item in detections if item.start < taken_until], on_frames)
        open_tracks: list[Track] = []
        ended: list[Track] = []
        for track in self._tracks:
            is_open = taken_until - track.stop <= self._get_timeout(track, may_be_missed=True)
            (open_tracks if is_open else ended).append(track)
        self._measure_open_tracks(open_tracks)
        changed = [track for track in open_tracks if self._is_report_due(track)]
        reports = self._report(ended, final=True) + self._report(changed, final=False)
        self._tracks = open_tracks
        return reports

    def close(self) -> list[Emission]:
        self._assign(self._deferred, None)
        reports = self._report(self._tracks, final=True)
        self._tracks, self._deferred = [], []
        return reports

    def _assign(
        self, detections: list[Detection], on_frames: Callable[[Emission, Samples], None] | None
    ) -> None:
        window = self._window
        margin = (window.stop - window.start) // 16
        for detection in sorted(detections, key=lambda item: item.start):
            best, best_affinity = None, 0.0
            low, high = detection.band
            may_be_missed = detection.start < window.start + margin
            for track in self._tracks:
                if (
                    max(track.band.high, track.last_band.high) < low
                    or min(track.band.low, track.last_band.low) > high
                ):
                    continue
                gap = detection.start - track.stop - window.skipped_count
                if gap <= self._get_timeout(track, may_be_missed):
                    affinity = track.compute_affinity(detection) * (1 + (gap <= 0))
                    if affinity > best_affinity:
                        best, best_affinity = track, affinity
            if best:
                best.add(detection)
            else:
                meter = EmissionMeter(self._segment.sample_rate, self._systems)
                self._tracks.append(best := Track(detection, meter))
            if best.evidence.is_modulated:
                best.meter.add(detection.fragment, detection.start)
            best.reaches_window_end = best.stop > window.stop - margin // 16
            if on_frames and (emission := self._describe(best, final=False)):
                on_frames(emission, detection.frames)

    def _measure_open_tracks(self, tracks: list[Track]) -> None:
        """Measure a few in each window, after their first report, so that neither is delayed."""
        remaining_count = _MAX_MEASUREMENTS_PER_WINDOW
        for track in tracks:
            if track.last_report and remaining_count:
                family = get_family(track.evidence.classification.label)
                is_ready = track.meter.is_ready(family, track.band, track.stop - track.start)
                if is_ready and (emission := self._describe(track, final=False)):
                    track.meter.measure(emission, track.band)
                    remaining_count -= 1

    def _is_report_due(self, track: Track) -> bool:
        if not track.last_report:  # an uncertain start waits for the next window
            probability = (
                track.evidence.real_probability * track.evidence.classification.family_confidence
            )
            return probability > _CONFIDENT or track.stop - track.start > self._hop + self._overlap
        label, stop = track.last_report
        interval = _REPORT_INTERVAL_S * self._segment.sample_rate
        return label != track.evidence.classification.label or track.stop - stop >= interval

    def _report(self, tracks: list[Track], final: bool) -> list[Emission]:
        reports = []
        for track in tracks:
            if emission := self._describe(track, final):
                if final:
                    track.meter.measure(emission, track.band)
                track.meter.apply(emission)
                track.last_report = track.evidence.classification.label, track.stop
                reports.append(emission)
        return reports

    def _is_receiver_line(self, track: Track) -> bool:
        if track.evidence.is_modulated:
            return False
        limit = min(
            _SPUR_OVER_CAPTURE_NOISE, _SPUR_OVER_NOISE_DENSITY_HZ / self._segment.sample_rate
        )
        if track.power < limit * track.noise_density:
            return True
        if track.power > _MAX_COMB_OVER_CAPTURE_NOISE * track.noise_density:
            return False
        lines = [other for other in self._tracks if not other.evidence.is_modulated]
        return sum(other.power > track.power / 30 for other in lines) >= _MIN_COMB_LINES

    def _describe(self, track: Track, final: bool) -> Emission | None:
        """Return a track's report, or None. One that stops qualifying is withdrawn at its end."""
        segment, rate, classification = (
            self._segment,
            self._segment.sample_rate,
            track.evidence.classification,
        )
        label, confidence = classification.label, classification.confidence
        if get_family(label) == "fm" and track.band.width * rate > _MAX_NBFM_WIDTH_HZ:
            label, confidence = "WBFM", classification.family_confidence  # the model sees no hertz
        time = segment.time and segment.time + timedelta(seconds=track.start / rate)
        noise_power = max(track.noise_density * track.band.width, 1e-10 * track.power)
        centre_hz = (
            None if segment.centre_hz is None else segment.centre_hz + track.band.centre * rate
        )
        emission = Emission(
            id=-1,
            final=final,
            start_s=round(segment.start_s + track.start / rate, 7),
            duration_s=round((track.stop - track.start) / rate, 7),
            time_utc=f"{time.astimezone(timezone.utc):%Y-%m-%dT%H:%M:%S.%fZ}" if time else None,
            f_low_hz=round(float(track.band.low * rate), 1),
            f_high_hz=round(float(track.band.high * rate), 1),
            centre_hz=None if centre_hz is None else round(float(centre_hz), 1),
            label=label,
            family=get_family(label),
            confidence=round(
                float(confidence * track.evidence.real_probability) ** _CALIBRATION_EXPONENT, 3
            ),
            snr_db=round(10 * math.log10(track.power / noise_power), 1),
            power_dbfs=round(10 * math.log10(track.power), 1),
            symbol_rate_hz=None,
            deviation_hz=None,
            pulse_widths_s=None,
            system=None,
            system_confidence=None,
            iq_path=None,
        )
        qualifies = (
            track.is_credible
            and not any(
                track.is_sideband_of(other, _VOICE_CHANNEL_HZ / rate) or track.is_tone_of(other)
                for other in self._tracks
            )
            and (self.filter.min_snr_db is not None or not self._is_receiver_line(track))
            and self.filter.accepts(emission)
        )
        if not qualifies:
            if not final or track.id is None:
                return None
            emission.update({"label": UNKNOWN, "family": UNKNOWN, "confidence": 0})
        track.id = emission["id"] = next(self._ids) if track.id is None else track.id
        return emission
