"""GNU Radio blocks that denoise and classify radio signals."""

from pkgutil import extend_path

# In a checkout the compiled module lives in the environment, apart from these sources.
__path__ = extend_path(__path__, __name__)

from gnuradio.wser.band_plan_labeller import band_plan_labeller
from gnuradio.wser.channel import channel
from gnuradio.wser.classifier import classifier
from gnuradio.wser.dataset_sink import dataset_sink
from gnuradio.wser.dataset_source import dataset_source
from gnuradio.wser.decision_display import decision_display
from gnuradio.wser.emission_selector import emission_selector
from gnuradio.wser.emission_sink import emission_sink
from gnuradio.wser.enhancer import enhancer
from gnuradio.wser.federated_sync import federated_sync
from gnuradio.wser.iq_sink import iq_sink
from gnuradio.wser.recognizer import recognizer
from gnuradio.wser.recording_source import SAMPLE_RECORDING, recording_source
from gnuradio.wser.signal_source import signal_source
from gnuradio.wser.spectrum_display import spectrum_display
from gnuradio.wser.tuner import tuner
from gnuradio.wser.wser_python import framer

__all__ = [
    "SAMPLE_RECORDING",
    "band_plan_labeller",
    "channel",
    "classifier",
    "dataset_sink",
    "dataset_source",
    "decision_display",
    "emission_selector",
    "emission_sink",
    "enhancer",
    "federated_sync",
    "framer",
    "iq_sink",
    "recognizer",
    "recording_source",
    "signal_source",
    "spectrum_display",
    "tuner",
]
