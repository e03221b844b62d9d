// A SoapySDR module with SoapyRTLSDR's errors and frequency components, that replays files.
// In the directory $WSER_TEST_RADIO, <Hz>.cf32 has the samples at a frequency, else other.cf32;
// files named unplugged, busy, overflow and crash make it so; settings are appended to settings.
// A file named hackrf limits the sample rate to whole MS/s, as SoapyHackRF does.
#include <SoapySDR/Device.hpp>
#include <SoapySDR/Registry.hpp>

#include <chrono>
#include <complex>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <mutex>
#include <thread>

using namespace SoapySDR;
using Clock = std::chrono::steady_clock;

namespace {

std::filesystem::path file(const std::string& name)
{
    return std::filesystem::path(std::getenv("WSER_TEST_RADIO")) / name;
}

void note(const std::string& name, double value)
{
    std::ofstream(file("settings"), std::ios::app) << name << ' ' << std::to_string(value) << '\n';
}

ArgInfoList offered(const std::string& key, ArgInfo::Type type)
{
    ArgInfo info;
    info.key = key;
    info.type = type;
    return { info };
}

class Replay : public Device
{
    double d_rate = 1e6, d_hz = 0, d_ppm = 0;
    bool d_gone = false;
    std::ifstream d_air;
    std::mutex d_mutex;
    Clock::time_point d_due;

public:
    size_t getNumChannels(int) const override { return 1; }
    void setSampleRate(int, size_t, double rate) override { note("rate", d_rate = rate); }
    double getSampleRate(int, size_t) const override { return d_rate; }
    std::vector<std::string> listGains(int, size_t) const override { return { "TUNER" }; }
    Range getGainRange(int, size_t, const std::string&) const override { return Range(0, 50); }
    void setGain(int, size_t, const std::string&, double gain) override { note("gain", gain); }
    bool hasGainMode(int, size_t) const override { return true; }
    void setGainMode(int, size_t, bool automatic) override { note("agc", automatic); }
    bool hasFrequencyCorrection(int, size_t) const override { return true; }
    void setFrequencyCorrection(int, size_t, double ppm) override { note("ppm", d_ppm = ppm); }
    std::vector<std::string> listFrequencies(int, size_t) const override { return { "RF", "CORR" }; }
    size_t getStreamMTU(Stream*) const override { return 32768; }
    ArgInfoList getSettingInfo() const override { return offered("biastee", ArgInfo::BOOL); }

    ArgInfoList getStreamArgsInfo(int, size_t) const override
    {
        return offered("bufflen", ArgInfo::INT);
    }

    RangeList getSampleRateRange(int, size_t) const override
    {
        if (exists(file("hackrf")))
            return { Range(1e6, 1e6), Range(2e6, 2e6), Range(3e6, 3e6), Range(4e6, 4e6) };
        return { Range(225e3, 3.2e6) };
    }

    double getFrequency(int, size_t, const std::string& name) const override
    {
        return name == "RF" ? d_hz : d_ppm;
    }

    void setFrequency(int, size_t, const std::string& name, double hz, const Kwargs&) override
    {
        if (name == "CORR")
            return setFrequencyCorrection(0, 0, hz);
        if (hz > 1764e6)
            throw std::runtime_error("setFrequency failed");
        const std::lock_guard lock(d_mutex);
        note("freq", d_hz = hz);
        const auto own = file(std::to_string(std::lround(hz)) + ".cf32");
        d_air = std::ifstream(exists(own) ? own : file("other.cf32"), std::ios::binary);
    }

    Stream* setupStream(int, const std::string&, const std::vector<size_t>&, const Kwargs&) override
    {
        d_due = Clock::now();
        return reinterpret_cast<Stream*>(this);
    }

    int readStream(Stream*, void* const* out, size_t most, int&, long long&, long wait_us) override
    {
        if (remove(file("crash")))
            std::abort();
        if (remove(file("overflow")))
            return SOAPY_SDR_OVERFLOW;
        if ((d_gone |= exists(file("unplugged")))) {
            std::this_thread::sleep_for(std::chrono::microseconds(wait_us));
            return SOAPY_SDR_TIMEOUT;
        }
        std::this_thread::sleep_until(d_due);
        const std::lock_guard lock(d_mutex);
        d_air.read(static_cast<char*>(out[0]), most * sizeof(std::complex<float>));
        const size_t count = d_air.gcount() / sizeof(std::complex<float>);
        if (d_air.peek() == EOF) {
            d_air.clear();
            d_air.seekg(0);
        }
        d_due += std::chrono::nanoseconds(std::lround(1e9 * count / d_rate));
        return count;
    }
};

Registry registry(
    "rtlsdr",
    [](const Kwargs&) { return KwargsList(!exists(file("unplugged"))); },
    [](const Kwargs&) -> Device* {
        if (exists(file("unplugged")))
            throw std::runtime_error("No RTL-SDR devices found!");
        if (exists(file("busy")))
            throw std::runtime_error("Unable to open RTL-SDR device");
        return new Replay;
    },
    SOAPY_SDR_ABI_VERSION);

} // namespace
