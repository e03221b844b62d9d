import io
import json
import math
import socket
from contextlib import closing

import numpy as np
import pytest
from rich.console import Console
from support.fake_radios import RtlTcpServer, read_radio_settings
from support.live_runs import TUNING, get_error_line, list_events, parse_records
from support.signals import RATE, create_emission, generate_fsk, select_final
from support.waiting import TIMEOUT_S

from wser.live.sources import parse_source
from wser.live.views import TableView, View
from wser.radios import rtl_tcp
from wser.radios.scan import Scan
from wser.sensing import stream_supervisor


def test_a_replayed_file_gives_the_emissions_of_classify(tmp_path, wser_command):
    generate_fsk(0.7, 40e3, on=(0.2, 0.6)).tofile(path := tmp_path / "g001_433.92M_250k.cf32")
    expected = json.loads(wser_command("classify", path, "--json"))["emissions"]
    assert len(expected) == 1
    assert select_final(parse_records(wser_command("live", "--source", path, "--json"))) == expected
    assert f" {expected[0]['label']} " in wser_command("live", "--source", path)


def test_a_soapy_radio_is_configured_and_received(dongle, live_run):
    options = *TUNING, "--gain", "31.5", "--ppm", "-12"
    (report,) = select_final(live_run.run([live_run.log_contains('"label"')], "rtlsdr", *options))
    assert report["centre_hz"] == pytest.approx(433.04e6, abs=2e3)
    assert read_radio_settings(dongle) == {
        "rate": RATE,
        "ppm": -12,
        "agc": 0,
        "gain": 31.5,
        "freq": 433e6,
    }


def test_only_the_default_rate_is_replaced_by_a_supported_one(dongle, live_run, wser_command):
    (dongle / "hackrf").touch()
    records = live_run.run([live_run.log_contains('"start"')], "rtlsdr", "--freq", "433M")
    assert records[0]["sample_rate"] == 3e6
    options = "--freq", "433M", "--rate", "2.4M"
    assert "Unsupported sample rate" in get_error_line(wser_command, "rtlsdr", *options)


@pytest.mark.parametrize(
    ("state", "options", "expected_text"),
    [
        ("unplugged", ("rtlsdr", *TUNING), "no RTL-SDR was found"),
        ("busy", ("rtlsdr", *TUNING), "is busy"),
        ("", ("soapy:absent", *TUNING), "no such driver"),
        ("", ("rtlsdr", "--scan", "1700M:1800M"), "cannot tune to 1.799"),
        ("", ("rtlsdr", *TUNING, "--gain", "70"), "from 0 to 50 dB"),
    ],
)
def test_a_radio_that_cannot_be_used_gives_one_line(
    dongle, wser_command, state, options, expected_text
):
    (dongle / state).touch()
    assert expected_text in get_error_line(wser_command, *options)


def test_the_log_distinguishes_overflows_unplugging_and_crashes(dongle, live_run, monkeypatch):
    def disturb_radio():
        yield live_run.log_contains('"label"')
        (dongle / "overflow").touch()
        yield live_run.log_contains('"overflows": 1')
        (dongle / "unplugged").touch()
        monkeypatch.setattr(stream_supervisor, "READ_TIMEOUT_S", 0.3)
        yield live_run.log_contains('"connected": false')
        monkeypatch.setattr(stream_supervisor, "READ_TIMEOUT_S", math.inf)
        (dongle / "unplugged").unlink()
        yield live_run.log_contains('"resume"')
        report_count = live_run.log_path.read_text().count('"final": false')
        yield live_run.log_contains('"final": false', report_count + 1)
        (dongle / "crash").touch()
        yield live_run.log_contains('"gap"', 2)

    messages = []
    monkeypatch.setattr(View, "print_message", lambda _, line: messages.append(line))
    records = live_run.run(disturb_radio(), "rtlsdr", *TUNING, "--heartbeat", "0.3")
    assert list_events(records) == ["start", "gap", "resume", "gap", "stop"]
    assert [line.split()[1] for line in messages if line.startswith("rtlsdr")] == [
        "no",
        "is",
        "its",
    ]
    reports = [record for record in records if "id" in record]
    assert sorted(report["id"] for report in select_final(reports)) == sorted(
        {report["id"] for report in reports}
    )


def test_rtl_tcp_is_reconnected_and_each_line_is_on_disk_at_once(live_run):
    servers = [RtlTcpServer(lambda _: generate_fsk(1, 40e3))]

    def restart_server():
        with closing(servers[0]):
            yield live_run.log_contains('"label"')
        yield live_run.log_contains('"gap"')
        servers.append(RtlTcpServer(lambda _: generate_fsk(1, 40e3), servers[0].port))
        with closing(servers[1]):
            yield live_run.log_contains('"resume"')
            yield lambda: len(servers[1].commands) == 4

    reports = select_final(live_run.run(restart_server(), servers[0].source, *TUNING))
    assert servers[1].commands == servers[0].commands == [(2, RATE), (3, 1), (4, 250), (1, 433e6)]
    assert {round(report["centre_hz"], -4) for report in reports} == {433.04e6}


def test_a_scan_finds_each_signal_only_where_it_is(live_run):
    def generate_band(centre_hz):
        offset_hz = 433.05e6 - centre_hz
        return generate_fsk(1, offset_hz, on=(0, None if abs(offset_hz) < RATE / 2 else 0))

    def list_centres_hz():
        return [value for code, value in server.commands if code == 1]

    options = "--scan", "433M:433.36M", "--rate", "250k", "--dwell", "0.3", "--ppm=-3"
    with closing(server := RtlTcpServer(generate_band)):
        records = live_run.run([lambda: len(list_centres_hz()) > 2], server.source, *options)
    assert {round(report["centre_hz"], -4) for report in select_final(records)} == {433.05e6}
    assert list_centres_hz()[:3] == [433.09e6, 433.27e6, 433.09e6]
    assert (5, 2**32 - 3) in server.commands


def test_a_scan_leaves_an_emission_to_the_step_that_it_is_in():
    scan = Scan(88e6, 108e6, 2.4e6, 1)
    steps = np.diff([88e6, *scan.centres_hz, 108e6])
    assert 2 * max(steps[0], steps[-1]) == pytest.approx(steps[1], abs=3) == 20e6 / 12
    distant_band = {"f_low_hz": 1.0e6, "f_high_hz": 1.1e6}
    assert not scan.should_accept(create_emission(**distant_band))
    assert scan.should_accept(create_emission(final=False))
    assert scan.should_accept(
        create_emission(**distant_band)
    )  # it drifted, and still gets its final report


def test_a_server_that_is_absent_busy_foreign_or_silent_gives_one_line(wser_command, monkeypatch):
    monkeypatch.setattr(rtl_tcp, "READ_TIMEOUT_S", 0.2)
    with socket.socket() as unresponsive_socket:
        unresponsive_socket.bind(("127.0.0.1", 0))
        source = f"rtl_tcp://127.0.0.1:{unresponsive_socket.getsockname()[1]}"
        assert "is rtl_tcp running" in get_error_line(wser_command, source, *TUNING)
        unresponsive_socket.listen()
        assert "another program" in get_error_line(wser_command, source, *TUNING)
    monkeypatch.setattr(rtl_tcp, "READ_TIMEOUT_S", TIMEOUT_S)
    with closing(server := RtlTcpServer(lambda _: generate_fsk(1, 0), greeting=b"HTTP/1.1 400")):
        assert "not rtl_tcp" in get_error_line(wser_command, server.source, *TUNING)
    monkeypatch.setattr(rtl_tcp.RtlTcp, "open_timeout_s", 0.2)
    with closing(server := RtlTcpServer(lambda _: generate_fsk(1, 0))):
        server.is_silent = True
        assert "no samples" in get_error_line(wser_command, server.source, *TUNING)


@pytest.mark.parametrize(
    ("arguments", "expected_text"),
    [
        (["rtlsdr"], "give either --freq"),
        (["rtlsdr", "--freq", "1M", "--scan", "1M:2M"], "give either --freq"),
        (["rtlsdr", "--scan", "1M:1M"], "--scan takes a range"),
        (["rtlsdr", *TUNING, "--gain", "loud"], "--gain takes"),
        (["rtlsrd", *TUNING], "unknown source"),
        (["soapy:serial=1", *TUNING], "name the SoapySDR driver"),
        (["rtl_tcp:127.0.0.1:port", *TUNING], "not an address"),
        (["rtl_tcp", "--freq", "1M", "--rate", "500k"], "--rate is from"),
        (["usrp", *TUNING, "--ppm", "3"], "no frequency correction"),
        (["absent.cu8"], "does not exist"),
        (["a.cu8", "--scan", "1M:2M"], "for a radio"),
    ],
)
def test_a_mistake_is_refused_before_any_radio_is_opened(
    wser_command, monkeypatch, arguments, expected_text
):
    monkeypatch.delattr("wser.live.session.Session.run")
    assert expected_text in get_error_line(wser_command, *arguments)


@pytest.mark.parametrize(
    ("text", "source"),
    [
        ("rtlsdr:serial=7", ("soapy", "driver=rtlsdr,serial=7")),
        ("soapy:airspy,bitpack=1", ("soapy", "driver=airspy,bitpack=1")),
        ("driver=hackrf", ("soapy", "driver=hackrf")),
        ("USRP:type=b200", ("usrp", "type=b200")),
        ("rtl_tcp=[::1]:99", ("rtl_tcp", "[::1]:99")),
        ("file:usrp", ("file", "usrp")),
        ("usrp.cf32", ("file", "usrp.cf32")),
    ],
)
def test_sources_are_understood(text, source):
    assert parse_source(text) == source


def test_the_table_has_a_row_for_each_transmitter():
    console = Console(file=io.StringIO(), force_terminal=True, markup=False, width=80, height=24)
    view, low = TableView(console, console), {"f_low_hz": -9e4, "f_high_hz": -8e4}
    view.show([create_emission(id=burst, start_s=float(burst)) for burst in range(50)])
    view.show([create_emission(id=50, final=False, label="[red]", **low)])
    view.set_status("listening")
    view.close()
    last = console.file.getvalue().rpartition("listening")[2]
    assert (last.count("2FSK"), last.count("49.000 s")) == (1, 1)
    assert last.index("[red]") < last.index("2FSK")
