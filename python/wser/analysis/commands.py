"""The shell command that takes an emission from its recording to a decoder."""

import shlex
from collections.abc import Sequence

from wser.analysis.audio import AUDIO_FAMILIES
from wser.analysis.catalogue import System
from wser.analysis.inspection import Inspection
from wser.analysis.packets import format_flex_spec
from wser.data.recordings import Recording
from wser.emissions.extraction import choose_output_rate, plan_decoder_extraction
from wser.emissions.raw_files import get_file_name
from wser.emissions.schema import Emission

_OUTPUT_DIRECTORY = "extracted"
_RTL_433_RATE, _RTL_433_MIN_SAMPLES_PER_PULSE = 250e3, 10


def suggest_command(
    recording: Recording,
    inspection: Inspection,
    emissions: Sequence[Emission],
    systems: Sequence[System],
    input_arguments: Sequence[str],
) -> str | None:
    """`input_arguments` are the file and the options with which `emissions` were found."""
    emission, demodulation = inspection.emission, inspection.demodulation
    selection = [*input_arguments, f"--id={emission['id']}"]
    system = next((s for s in systems if s.name == emission["system"] and s.command), None)
    has_audio = emission["family"] in AUDIO_FAMILIES
    if system and system.command and system.command_input == "audio" and has_audio:
        path = f"emission_{emission['id']}.wav"
        decoder = system.command.replace("{input}", path)
        return f"{shlex.join(['wser', 'analyze', *selection, f'--audio={path}'])} && {decoder}"
    output_rate = choose_output_rate(emission, recording.sample_rate)
    if system and system.command and system.command_input != "audio":
        template, output_format = system.command, system.command_input
        output_rate = system.command_rate_hz or output_rate
    elif demodulation and demodulation.slicer and not emission["system"]:
        template = f"rtl_433 -R 0 -X {shlex.quote(format_flex_spec(demodulation))} -r {{input}}"
        min_rate = max(
            1.4 * (emission["f_high_hz"] - emission["f_low_hz"]),
            _RTL_433_MIN_SAMPLES_PER_PULSE / demodulation.short_s,
        )
        output_format, output_rate = "cu8", _RTL_433_RATE * -(-min_rate // _RTL_433_RATE)
        output_rate = min(output_rate, 100 * recording.sample_rate)
    elif emission["family"] in ("am", "fm"):
        return shlex.join(["wser", "analyze", *selection, f"--audio=emission_{emission['id']}.wav"])
    else:
        return shlex.join(["wser", "extract", *selection, _OUTPUT_DIRECTORY])
    detected = next(other for other in emissions if other["id"] == emission["id"])
    extraction = plan_decoder_extraction(recording, detected, emissions, output_rate)
    path = f"{_OUTPUT_DIRECTORY}/{get_file_name(extraction, output_format)}"
    output_options = f"--out-format={output_format}", f"--out-rate={output_rate:.10g}"
    extract = shlex.join(["wser", "extract", *selection, *output_options, _OUTPUT_DIRECTORY])
    return f"{extract} && {template.replace('{input}', shlex.quote(path))}"
