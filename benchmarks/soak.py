"""A long run with faults, and many starts and stops. It fails on a hang, a leak or a lost frame.

./run python benchmarks/soak.py [--minutes 30] [--starts 200]

A replayed radio feeds the Recognizer, the Spectrum Display, Federated Sync and a Classifier. It
is retuned, overflows and sends NaNs, and each federated round swaps the Recognizer's model.
"""

import argparse
import faulthandler
import gc
import itertools
import os
import resource
import socket
import sys
import tempfile
import time
import weakref
from dataclasses import replace
from pathlib import Path

import numpy as np
import pmt
from gnuradio import blocks, gr, wser
from PyQt5.QtWidgets import QApplication

from wser.data.recordings import open_recording
from wser.federated.coordinator.state_store import CoordinatorSettings, CoordinatorStateStore
from wser.federated.protocol.config import FederationConfig, LocalTrainingConfig
from wser.live.example import CENTRE_HZ, RATE, example_recording
from wser.nets.model_file import read_model
from wser.sensing.recognizer import Recognizer

DECIMATION = 16  # of the Classifier's samples, to leave the cores to the rest
FRAME_SAMPLES, FAULT_FRAMES = 128 * DECIMATION, 2**11  # a fault every 3.5 s, at a frame's edge
HANG_TIMEOUT_S = 120
MAX_GROWTH_MB = 30
READING_COUNT = 20


class FaultyRadio(gr.sync_block):
    """Plays the example band until `is_on` is cleared, with a fault of each kind in turn."""

    def __init__(self):
        super().__init__("radio", None, [np.complex64])
        recording = open_recording(example_recording())
        self._samples = recording.read(0, recording.sample_count)
        self.is_on, self.sent_count, self.fault_count, self._dropped_count = True, 0, 0, 0

    def work(self, input_items, output_items):
        out, first, period = output_items[0], self.nitems_written(0), FRAME_SAMPLES * FAULT_FRAMES
        if not self.is_on and first % FRAME_SAMPLES == 0:
            return -1
        fault = first // period % 3 if first and first % period == 0 else None
        self.fault_count += fault is not None
        if fault == 0:
            centre_hz = pmt.from_double(CENTRE_HZ + 1e6 * (self.fault_count % 7))
            self.add_item_tag(0, first, pmt.intern("rx_freq"), centre_hz)
        elif fault == 1:  # as a USRP reports an overflow
            self._dropped_count += 54_321
            timestamp = pmt.make_tuple(pmt.from_uint64(first // RATE), pmt.from_double(0))
            self.add_item_tag(0, first, pmt.intern("rx_time"), timestamp)
        start = (first + self._dropped_count) % len(self._samples)
        remaining_count = period - first % period if self.is_on else -first % FRAME_SAMPLES
        count = min(len(out), remaining_count, len(self._samples) - start)
        out[:count] = self._samples[start : start + count]
        if fault == 2:
            out[: count // 2], out[count // 2 : count] = np.nan, np.inf
        self.sent_count = first + count
        return count


class MessageCounter(gr.basic_block):
    def __init__(self, count):
        super().__init__("tally", None, None)
        self._count, self.total = count, 0
        self.message_port_register_in(pmt.intern("in"))
        self.set_msg_handler(pmt.intern("in"), self.add)

    def add(self, message):
        self.total += self._count(pmt.to_python(message))


def count_processed_samples():
    """Count them, with those discarded while settling, independently of `skipped_s`."""
    processed, track, last_stops = [0], Recognizer._track, weakref.WeakKeyDictionary()

    def track_and_count(self, job):
        processed[0] += job.window.stop - last_stops.get(job.tracker, 0) - job.window.skipped_count
        last_stops[job.tracker] = job.window.stop
        return track(self, job)

    Recognizer._track = track_and_count
    return processed


def create_federated_sync(directory, pause_s):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listen = f"127.0.0.1:{listener.getsockname()[1]}"
    # The labels are arbitrary, so the learning rate is low.
    training = LocalTrainingConfig(learning_rate=1e-5)
    plan = FederationConfig(training=training, quorum=1, tolerance=1, class_tolerance=1)
    settings = CoordinatorSettings(listen=listen, pause_s=pause_s, validation_frames=100, plan=plan)
    state_store = CoordinatorStateStore.create(directory / "hub", read_model("air"), settings)
    state_store.invite("soak", invitation := directory / "soak.invitation", [])
    return wser.federated_sync(
        invitation, label="QPSK", frames_per_class=64, min_frames=32, host=state_store.path
    )


def write_two_models(directory):
    first, key = read_model("lite"), "classifier.head.bias"
    for index in range(2):
        changed = replace(first, weights=first.weights | {key: first.weights[key] + index})
        changed.save(path := directory / f"lite{index}.safetensors")
        yield str(path)


def get_resident_mb(process="self"):
    pages = int(Path(f"/proc/{process}/statm").read_text().split()[1])
    return pages * resource.getpagesize() / 1e6


def report_check(has_passed, text):
    print(f"{'ok' if has_passed else 'FAILED'}: {text}", flush=True)
    return bool(has_passed)


def check_memory_growth(name, readings):
    """The first half is left for caches and pools to fill."""
    third, last = (np.median(part) for part in np.array_split(readings, 4)[2:])
    text = f"{name}: {third:.0f} MB in the third quarter, {last:.0f} MB in the last"
    return report_check(last - third < MAX_GROWTH_MB, text)


def process_events(application, seconds):
    faulthandler.dump_traceback_later(seconds + HANG_TIMEOUT_S, exit=True)
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        application.processEvents()
        time.sleep(0.02)


def run_soak(application, directory, minutes):
    top, radio, processed = gr.top_block(), FaultyRadio(), count_processed_samples()
    recognizer, display = wser.recognizer(RATE, CENTRE_HZ), wser.spectrum_display(RATE, CENTRE_HZ)
    classifier, sync = (
        wser.classifier("lite", threads=1),
        create_federated_sync(directory, 60 * minutes / 15),
    )
    framer, stream = wser.framer(realtime=True), blocks.throttle(gr.sizeof_gr_complex, RATE)
    classified, reports = (
        MessageCounter(lambda decision: decision["frames"]),
        MessageCounter(lambda report: report["final"]),
    )
    top.connect(radio, stream, recognizer, sync)
    top.connect(stream, display)
    top.connect(stream, blocks.keep_one_in_n(gr.sizeof_gr_complex, DECIMATION), framer, classifier)
    top.msg_connect(recognizer, "emissions", display, "emissions")
    top.msg_connect(recognizer, "emissions", reports, "in")
    top.msg_connect(classifier, "decisions", classified, "in")
    top.msg_connect(sync, "model", recognizer, "model")
    display.widget().show()
    top.start()
    memory, weights, has_progressed = [], set(), True
    print("Minute  Flowgraph MB  Federation MB  Emissions  Round")
    for reading, path in zip(
        range(1, READING_COUNT + 1), itertools.cycle(write_two_models(directory))
    ):
        before = recognizer.received, classifier.received
        classifier.to_basic_block()._post(pmt.intern("model"), pmt.to_pmt({"path": path}))
        process_events(application, 60 * minutes / READING_COUNT)
        has_progressed &= recognizer.received > before[0] and classifier.received > before[1]
        weights.add(recognizer.model.weights_hash)
        children = sum(get_resident_mb(child.process.pid) for child in sync._sync._supervisors)
        memory.append((get_resident_mb(), children))
        columns = (
            f"{memory[-1][0]:14.0f}{children:15.0f}{reports.total:11}{sync.status()['round']:7}"
        )
        print(f"{reading * minutes / READING_COUNT:6.1f}{columns}", flush=True)
    radio.is_on = False
    process_events(application, 5)
    top.stop()
    top.wait()
    errors = [block.error for block in (recognizer, display, classifier, sync) if block.error]
    skipped = round(recognizer.skipped_s() * RATE)
    return all(
        [
            report_check(
                has_progressed and not errors,
                f"{radio.fault_count} faults, no stall, errors: {errors}",
            ),
            report_check(len(weights) > 1, f"the Recognizer ran {len(weights)} models"),
            report_check(
                abs(radio.sent_count - processed[0] - skipped) <= 1,
                f"of {radio.sent_count:,} samples, {processed[0]:,} processed "
                f"and {skipped:,} skipped",
            ),
            report_check(
                radio.sent_count // FRAME_SAMPLES == classified.total + framer.skipped(),
                f"of {radio.sent_count // FRAME_SAMPLES:,} frames, "
                f"{classified.total:,} classified and {framer.skipped():,} skipped",
            ),
            *map(check_memory_growth, ("the flowgraph", "the federation"), np.transpose(memory)),
        ]
    )


def run_restarts(application, count):
    """Each flowgraph is started twice and then made anew, and each is stopped at another moment."""
    rng, readings, source = np.random.default_rng(0), [], example_recording()
    for index in range(count):
        if index % 2 == 0:
            top, radio = gr.top_block(), wser.recording_source(source, repeat=True)
            sinks = wser.recognizer(RATE), wser.spectrum_display(RATE), wser.classifier()
            top.connect(radio, stream := blocks.throttle(gr.sizeof_gr_complex, RATE), sinks[0])
            top.connect(stream, sinks[1])
            narrow = wser.tuner(RATE, (-490e3, -450e3), "wsernet"), wser.framer(), wser.enhancer()
            top.connect(stream, *narrow, sinks[2])
            top.msg_connect(sinks[0], "emissions", sinks[1], "emissions")
        top.start()
        process_events(application, rng.uniform(0, 0.4))
        top.stop()
        top.wait()
        if errors := [block.error for block in sinks if block.error]:
            return report_check(False, f"start {index}: {errors}")
        gc.collect()
        readings.append(
            (get_resident_mb(), len(list(Path("/proc/self/task").iterdir())), count_open_files())
        )
    memory, threads, files = np.transpose(readings)
    print("MB after each tenth of the starts:", memory[:: max(1, count // 10)].round())
    steady = [
        counts[count // 2 :].max() <= counts[: count // 2].max() + 4 for counts in (threads, files)
    ]
    text = (
        f"{count} starts and stops leave {threads[-1]:.0f} threads and {files[-1]:.0f} open files"
    )
    return all([report_check(all(steady), text), check_memory_growth("starts and stops", memory)])


def count_open_files():
    return len(list(Path("/proc/self/fd").iterdir()))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--starts", type=int, default=200)
    options = parser.parse_args()
    os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    gr.logging().set_default_level(gr.log_levels.err)
    application, outcomes = QApplication([]), []
    with tempfile.TemporaryDirectory() as directory:
        if options.minutes:
            outcomes.append(run_soak(application, Path(directory), options.minutes))
    if options.starts:
        outcomes.append(run_restarts(application, options.starts))
    sys.exit(not all(outcomes))


if __name__ == "__main__":
    main()
