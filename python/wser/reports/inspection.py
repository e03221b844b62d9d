"""What `wser analyze` prints."""

from collections.abc import Iterator, Sequence
from typing import Any

from wser.analysis.catalogue import System
from wser.analysis.inspection import Inspection
from wser.analysis.packets import format_flex_spec, format_hex
from wser.units import format_duration, format_hertz, format_symbol_rate

_MAX_PRINTED_PACKETS, _MAX_PRINTED_DIGITS, _MAX_PRINTED_CANDIDATES = 8, 128, 6


def describe_inspection(
    inspection: Inspection, systems: Sequence[System], command: str | None
) -> dict[str, Any]:
    """Return the JSON document: the emission's keys, and those of its analysis."""
    emission, demodulation = inspection.emission, inspection.demodulation
    entries = [*(candidate.system for candidate in inspection.candidates), *systems]
    system = next((entry for entry in entries if entry.name == emission["system"]), None)
    has_slicer = demodulation and demodulation.slicer
    return {
        **emission,
        "specification": system and system.specification,
        "decoder": system and system.decoder,
        "candidates": [
            {"system": entry.name, "confidence": round(confidence, 2), "evidence": evidence}
            for entry, confidence, evidence, _ in inspection.candidates
        ],
        "line_code": demodulation and demodulation.line_code,
        "packets": [
            {
                "hex": format_hex(packet.bits),
                "bit_count": len(packet.bits),
                "count": packet.repeat_count,
                "data_hex": packet.data_bits and format_hex(packet.data_bits),
                "data_bit_count": packet.data_bits and len(packet.data_bits),
            }
            for packet in (demodulation.packets if demodulation else ())
        ],
        "truncated": inspection.is_truncated,
        "rtl_433_spec": format_flex_spec(demodulation) if demodulation and has_slicer else None,
        "command": command,
    }


def _format_row(bit_count: int, digits: str) -> str:
    ellipsis = "..." * (len(digits) > _MAX_PRINTED_DIGITS)
    return f"{{{bit_count}}}{digits[:_MAX_PRINTED_DIGITS]}{ellipsis}"


def _format_system(description: dict[str, Any]) -> str:
    if description["system"]:
        return f"{description['system']}, {description['system_confidence']:.0%}"
    names = [candidate["system"] for candidate in description["candidates"]]
    if not names:
        return "none in the catalogue fits"
    return f"uncertain; the parameters fit {', '.join(names[:_MAX_PRINTED_CANDIDATES])}"


def _list_fields(description: dict[str, Any]) -> Iterator[tuple[str, object]]:
    low, high = description["f_low_hz"], description["f_high_hz"]
    duration = format_duration(description["duration_s"])
    yield "Emission", f"{description['id']}, from {description['start_s']:.3f} s for {duration}"
    if description["centre_hz"] is None:
        yield "Offset", format_hertz((low + high) / 2)
    else:
        yield "Frequency", format_hertz(description["centre_hz"], 7)
    yield "Width", format_hertz(high - low, 3)
    yield "SNR", f"{description['snr_db']:.0f} dB"
    yield "Modulation", f"{description['label']}, {description['confidence']:.0%}"
    if rate_hz := description["symbol_rate_hz"]:
        yield "Symbol rate", format_symbol_rate(rate_hz)
    if deviation_hz := description["deviation_hz"]:
        yield "Deviation", format_hertz(deviation_hz, 3)
    widths_s = description["pulse_widths_s"] or ()
    yield "Pulse widths", ", ".join(map(format_duration, widths_s))
    yield "System", _format_system(description)
    yield "Specification", description["specification"]
    yield "Decoder", description["decoder"]
    yield "Line code", description["line_code"]
    packets = description["packets"]
    for packet in packets[:_MAX_PRINTED_PACKETS]:
        yield f"Bits, {packet['count']}x", _format_row(packet["bit_count"], packet["hex"])
        if packet["data_hex"]:
            yield "  decoded", _format_row(packet["data_bit_count"], packet["data_hex"])
    if len(packets) > _MAX_PRINTED_PACKETS:
        yield "", f"and {len(packets) - _MAX_PRINTED_PACKETS} other packets: --json has them all"
    if packets and description["truncated"]:
        yield "", "Only the start of this long emission was demodulated."
    yield "Command", description["command"]


def format_inspection(description: dict[str, Any]) -> list[str]:
    return [f"{name:<14} {value}" for name, value in _list_fields(description) if value]
