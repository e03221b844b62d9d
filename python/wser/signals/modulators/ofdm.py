"""OFDM transmitters: packets as Wi-Fi's, cells as LTE's, and broadcasts as DAB's and DVB-T's."""

import torch
from torch import Tensor

from wser.dsp.band import round_fft_size
from wser.signals.modulators.constellations import CONSTELLATIONS
from wser.signals.modulators.keying import Keying
from wser.signals.random_generator import RandomGenerator
from wser.signals.waveforms import normalise_power

_MIN_ROWS_PER_GROUP, _MAX_GROUPS = 12, 6
_RESOURCE_BLOCK = 12  # subcarriers
_SUBFRAME = 14  # symbols


def modulate_ofdm(rng: RandomGenerator, band: Tensor, length: int, keying: Keying) -> Tensor:
    """Rows of a similar time-bandwidth product share a layout and an FFT size."""
    products = (band * keying.duration.clamp(max=length))[:, 0]
    signal = torch.empty(len(band), length, dtype=torch.complex64, device=rng.device)
    group_count = min(_MAX_GROUPS, 1 + len(band) // _MIN_ROWS_PER_GROUP)
    for rows in products.argsort().chunk(group_count):
        max_subcarriers = max(12, float(products[rows].median()) / 3.5)
        signal[rows] = _modulate_group(rng, band[rows], length, max_subcarriers)
    return signal


def _modulate_group(
    rng: RandomGenerator, band: Tensor, length: int, max_subcarriers: float
) -> Tensor:
    layout, subcarrier_counts, prefix_ratios = _LAYOUTS[rng.host.choice(3, p=(0.3, 0.4, 0.3))]
    subcarriers = min(rng.host.choice(subcarrier_counts), max_subcarriers)
    size = round_fft_size(subcarriers / float(band.median()))
    prefix = max(1, size // int(rng.host.choice(prefix_ratios)))
    count, symbol_count = len(band), length // (size + prefix) + 2
    points = CONSTELLATIONS[str(rng.host.choice(("BPSK", "QPSK", "QPSK", "QAM16", "QAM64")))]
    grid = rng.choice(points, count, symbol_count * size).view(count, symbol_count, size)
    subcarrier = (torch.fft.fftfreq(size, device=rng.device) * size).round().long()
    first_symbol = rng.integers(140, count)[..., None]
    symbol = torch.arange(symbol_count, device=rng.device)[:, None] + first_symbol
    grid = layout(rng, grid, symbol, subcarrier)

    is_occupied = (subcarrier.abs() <= (band * size / 2).clamp(min=4)) & (subcarrier != 0)
    bodies = torch.fft.ifft(grid * is_occupied[:, None])
    stream = torch.cat([bodies[..., -prefix:], bodies], 2).flatten(1)
    start = rng.integers(size + prefix, count)
    return normalise_power(stream.gather(1, start + torch.arange(length, device=rng.device)))


def _lay_out_packets(
    rng: RandomGenerator, grid: Tensor, symbol: Tensor, subcarrier: Tensor
) -> Tensor:
    """Send short and long training symbols, then data, then nothing."""
    count, _, size = grid.shape
    packet_length = rng.log_uniform(8, 200, count).long()[..., None]
    index = symbol % (packet_length + 1 + rng.integers(4, count)[..., None])
    training_symbol = rng.sign(count, size)[:, None]
    # Training symbols repeat without a break: each is advanced by its prefix, a quarter symbol.
    continuous = training_symbol * rng.constant((1 + 0j, 1j, -1 + 0j, -1j))[subcarrier * index % 4]
    grid = torch.where(subcarrier % 14 == 7, training_symbol, grid)  # pilots
    grid = torch.where(index < 4, continuous, grid)
    grid = torch.where(index < 2, 2 * training_symbol * (subcarrier % 4 == 0), grid)
    return grid * ((index < packet_length) | (grid.shape[1] < 12))


def _lay_out_cell(rng: RandomGenerator, grid: Tensor, symbol: Tensor, subcarrier: Tensor) -> Tensor:
    """Send pilots, control and synchronisation always, and data where each subframe has some."""
    count, symbol_count, size = grid.shape
    load = rng.uniform(-0.2, 1, count).clamp(min=0).square().where(rng.bernoulli(0.75, count), 1.0)
    group = (subcarrier + size // 2) // (_RESOURCE_BLOCK * int(rng.host.choice((2, 4, 12))))
    subframe = (symbol // _SUBFRAME - symbol[:, :1] // _SUBFRAME)[..., 0]
    shape = symbol_count // _SUBFRAME + 2, size // _RESOURCE_BLOCK + 1
    allocation = rng.uniform(0, 1, count, shape[0] * shape[1]).view(count, *shape)
    rows = torch.arange(count, device=rng.device)[:, None]
    gain = (allocation[rows, subframe][..., group] < load[..., None]).float()
    is_control = (symbol % _SUBFRAME == 0) & (subcarrier // 4 % 5 == 0)
    is_sync = (subcarrier.abs() <= 36) & ((symbol % 70 // 2 == 3) | (symbol % 140 // 4 == 2))
    is_pilot = (symbol % 7 % 4 == 0) & (subcarrier % rng.choice((3, 6), count)[..., None] == 1)
    gain = torch.where(is_control | is_sync, 1.0, gain)
    # Pilots repeat in every radio frame. Here they repeat in every slot, for some rows.
    pilots = rng.sign(count, size)[:, None].where(rng.bernoulli(0.3, count)[..., None], grid)
    return torch.where(is_pilot, rng.uniform(1, 2, count)[..., None] * pilots, grid * gain)


def _lay_out_broadcast(
    rng: RandomGenerator, grid: Tensor, symbol: Tensor, subcarrier: Tensor
) -> Tensor:
    """Send data on every subcarrier, with scattered pilots, pilot symbols or null symbols."""
    count, symbol_count, size = grid.shape
    kind, training_symbol = rng.integers(4, count)[..., None], rng.sign(count, size)[:, None]
    is_scattered = ((subcarrier - 3 * symbol) % 12 == 0) | (subcarrier % 39 == 0)
    grid = torch.where(
        ((kind == 0) & is_scattered) | (kind == 1) & (symbol % 8 == 0), 1.3 * training_symbol, grid
    )
    return grid * ~((kind == 2) & (symbol % 77 == 0) & (symbol_count > 8))


_LAYOUTS = (
    (_lay_out_packets, (52, 52, 56, 114, 242), (4, 4, 4, 8)),
    (_lay_out_cell, (72, 180, 240, 300, 600, 1200), (4, 14, 14, 14)),
    (_lay_out_broadcast, (17, 31, 100, 228, 400, 1536, 1705), (4, 4, 8, 10, 16)),
)
