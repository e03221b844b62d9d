"""`wser live` through the real SoapyRTLSDR module and the real rtl_tcp, over a stub librtlsdr."""

import shutil
import socket
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest
from support.fake_radios import read_radio_settings
from support.live_runs import TUNING, get_error_line
from support.signals import RATE, generate_fsk, select_final, to_cu8
from support.waiting import wait_until


@pytest.fixture(scope="module")
def stub_library(tmp_path_factory):
    path = tmp_path_factory.mktemp("librtlsdr") / "stub.so"
    source = Path(__file__).parents[1] / "support/stub_librtlsdr.c"
    subprocess.run(["cc", "-shared", "-fPIC", source, "-o", path], check=True)
    return path


@pytest.fixture
def radio_directory(stub_library, tmp_path, monkeypatch):
    """The directory that stub_librtlsdr.c describes, with FSK 40 kHz above any tuning."""
    (directory := tmp_path / "radio").mkdir()
    to_cu8(generate_fsk(1, 40e3)).tofile(directory / "other.cu8")
    monkeypatch.setenv("WSER_TEST_RADIO", str(directory))
    monkeypatch.setenv("LD_PRELOAD", str(stub_library))
    return directory


@pytest.fixture
def soapy_source(radio_directory, tmp_path, monkeypatch):
    """Make SoapyRTLSDR the only module that SoapySDR loads, so that no other driver searches."""
    query = ["pkg-config", "--variable=libdir", "SoapySDR"]
    library_directory = Path(subprocess.check_output(query, text=True).strip())
    module = next(library_directory.glob("SoapySDR/modules*/librtlsdrSupport.so"), None)
    if not module:
        pytest.skip("soapysdr-module-rtlsdr is not installed")
    (module_directory := tmp_path / "modules").mkdir()
    (module_directory / module.name).symlink_to(module)
    monkeypatch.setenv("SOAPY_SDR_ROOT", str(module_directory))
    monkeypatch.setenv("SOAPY_SDR_PLUGIN_PATH", str(module_directory))
    return "rtlsdr"


@pytest.fixture
def rtl_tcp_source(radio_directory, tmp_path):
    """Start rtl_tcp on loopback with a correction of 57 ppm."""
    if not shutil.which("rtl_tcp"):
        pytest.skip("rtl_tcp is not installed: it is in the package rtl-sdr")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    command = ["stdbuf", "-oL", "rtl_tcp", "-a", "127.0.0.1", "-p", str(port), "-P", "57"]
    with ExitStack() as stack:
        output = stack.enter_context((tmp_path / "rtl_tcp.out").open("w"))
        server = stack.enter_context(subprocess.Popen(command, stdout=output, stderr=output))
        stack.callback(server.kill)
        listening_entry = f" 0100007F:{port:04X} 00000000:0000 0A "
        wait_until(lambda: listening_entry in Path("/proc/net/tcp").read_text())
        yield f"rtl_tcp:127.0.0.1:{port}"


@pytest.fixture(params=["soapy_source", "rtl_tcp_source"])
def source(request):
    return request.getfixturevalue(request.param)


def test_a_scan_keeps_ppm_and_reports_the_exact_frequency(source, radio_directory, live_run):
    to_cu8(generate_fsk(1, 0, on=(0, 0))).tofile(radio_directory / "433090000.cu8")
    options = "--scan", "433M:433.36M", "--rate", RATE, "--dwell", "0.3", "--ppm", "-900"
    records = live_run.run([live_run.log_contains('"final": true')], source, *options)
    assert read_radio_settings(radio_directory)["ppm"] == -900
    (start,) = (record for record in records if record.get("event") == "start")
    assert start["tuned_hz"] == 433.09e6
    for report in select_final(records):
        offset_hz = (report["f_low_hz"] + report["f_high_hz"]) / 2
        assert report["centre_hz"] - offset_hz == pytest.approx(433.27e6, abs=1)
    assert records[-2]["overflows"] == (0 if source == "rtlsdr" else None)


def test_the_servers_correction_stays_unless_ppm_is_given(
    rtl_tcp_source, radio_directory, live_run
):
    def is_tuned():
        return read_radio_settings(radio_directory)["freq"] == 433e6

    live_run.run([is_tuned], rtl_tcp_source, *TUNING)
    assert read_radio_settings(radio_directory)["ppm"] == 57
    live_run.run(
        [lambda: not read_radio_settings(radio_directory)["ppm"]],
        rtl_tcp_source,
        *TUNING,
        "--ppm=0",
    )


def test_an_e4000_gets_a_gain_from_its_table(source, radio_directory, live_run):
    (radio_directory / "e4000").touch()
    conditions = [
        live_run.log_contains('"start"'),
        lambda: read_radio_settings(radio_directory)["freq"] == 433e6,
    ]
    live_run.run(conditions, source, *TUNING, "--gain", "30")
    assert read_radio_settings(radio_directory).get("gain") == 29


@pytest.mark.usefixtures("live_run")
def test_a_frequency_outside_the_tuners_range_is_refused(source, wser_command):
    line = get_error_line(wser_command, source, "--freq", "2.4G", "--duration", "0")
    assert "cannot tune to 2.4 GHz: its range is 24 MHz to 1.76" in line


def test_direct_sampling_lifts_the_range(source, radio_directory, live_run):
    source += ":direct_samp=2" if source == "rtlsdr" else ",any_frequency"
    conditions = [
        live_run.log_contains('"start"'),
        lambda: read_radio_settings(radio_directory)["freq"] == 7e6,
    ]
    assert live_run.run(conditions, source, "--freq", "7M")[0]["tuned_hz"] == 7e6
