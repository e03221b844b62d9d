// A replacement for librtlsdr, preloaded into the real SoapyRTLSDR module and the real rtl_tcp.
// In the directory $WSER_TEST_RADIO, <Hz>.cu8 holds the samples at a frequency (else other.cu8),
// a file named e4000 selects that tuner, and each setting that takes effect is appended to settings.
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { E4000 = 1, R820T = 5, TRANSFER_BYTES = 32768 };
static const int e4000_gains[] = { -10, 15, 40, 65, 90, 115, 140, 165, 190, 215, 240, 290, 340, 420 };
static const int r820t_gains[] = { 0, 254, 496 };
static _Atomic uint32_t centre_hz, sample_rate = 2048000;
static _Atomic int correction_ppm, is_cancelled;

static const char* get_path(const char* name)
{
    static _Thread_local char path[4096];
    snprintf(path, sizeof path, "%s/%s", getenv("WSER_TEST_RADIO"), name);
    return path;
}

static int record_setting(const char* name, double value)
{
    FILE* file = fopen(get_path("settings"), "a");
    fprintf(file, "%s %f\n", name, value);
    return fclose(file);
}

uint32_t rtlsdr_get_device_count(void) { return 1; }
const char* rtlsdr_get_device_name(uint32_t index) { return "Stub"; }
int rtlsdr_get_index_by_serial(const char* serial) { return 0; }
int rtlsdr_open(void** device, uint32_t index) { return *device = &correction_ppm, 0; }
int rtlsdr_close(void* device) { return 0; }
int rtlsdr_reset_buffer(void* device) { return 0; }
int rtlsdr_set_bias_tee(void* device, int is_on) { return 0; }
int rtlsdr_set_direct_sampling(void* device, int mode) { return record_setting("direct", mode); }
int rtlsdr_get_tuner_type(void* device) { return access(get_path("e4000"), F_OK) ? R820T : E4000; }
int rtlsdr_get_tuner_gain(void* device) { return 0; }
int rtlsdr_set_tuner_gain_mode(void* device, int manual) { return record_setting("agc", !manual); }
uint32_t rtlsdr_get_center_freq(void* device) { return centre_hz; }
uint32_t rtlsdr_get_sample_rate(void* device) { return sample_rate; }
int rtlsdr_get_freq_correction(void* device) { return correction_ppm; }
int rtlsdr_cancel_async(void* device) { return is_cancelled = 1, 0; }

// Like an R820T whose PLL does not lock, this succeeds at any frequency.
int rtlsdr_set_center_freq(void* device, uint32_t hz) { return record_setting("freq", centre_hz = hz); }
int rtlsdr_set_sample_rate(void* device, uint32_t hz) { return record_setting("rate", sample_rate = hz); }

int rtlsdr_set_freq_correction(void* device, int ppm)
{
    return ppm == correction_ppm ? -2 : record_setting("ppm", correction_ppm = ppm);
}

int rtlsdr_get_device_usb_strings(uint32_t index, char* maker, char* product, char* serial)
{
    strcpy(maker, "Stub");
    strcpy(product, "Stub");
    strcpy(serial, "00000001");
    return 0;
}

int rtlsdr_get_tuner_gains(void* device, int* gains)
{
    const int is_e4000 = rtlsdr_get_tuner_type(device) == E4000;
    const size_t byte_count = is_e4000 ? sizeof e4000_gains : sizeof r820t_gains;
    if (gains)
        memcpy(gains, is_e4000 ? e4000_gains : r820t_gains, byte_count);
    return byte_count / sizeof(int);
}

int rtlsdr_set_tuner_gain(void* device, int tenths_db)
{
    int is_accepted = rtlsdr_get_tuner_type(device) != E4000;
    for (size_t index = 0; index < sizeof e4000_gains / sizeof(int); ++index)
        is_accepted |= e4000_gains[index] == tenths_db;
    return is_accepted ? record_setting("gain", tenths_db / 10.0) : -1;
}

int rtlsdr_read_async(void* device,
                      void (*callback)(unsigned char*, uint32_t, void*),
                      void* context,
                      uint32_t buffer_count,
                      uint32_t buffer_bytes)
{
    unsigned char transfer[TRANSFER_BYTES];
    struct timespec due_time;
    clock_gettime(CLOCK_MONOTONIC, &due_time);
    is_cancelled = 0;
    for (long transfer_index = 0; !is_cancelled; ++transfer_index) {
        char name[32];
        snprintf(name, sizeof name, "%u.cu8", centre_hz);
        FILE* file = fopen(get_path(access(get_path(name), F_OK) ? "other.cu8" : name), "rb");
        fseek(file, 0, SEEK_END);
        fseek(file, transfer_index % (ftell(file) / TRANSFER_BYTES) * TRANSFER_BYTES, SEEK_SET);
        const size_t byte_count = fread(transfer, 1, TRANSFER_BYTES, file);
        fclose(file);
        due_time.tv_nsec += 1e9 * TRANSFER_BYTES / 2 / sample_rate;
        due_time.tv_sec += due_time.tv_nsec / 1000000000;
        due_time.tv_nsec %= 1000000000;
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due_time, NULL);
        callback(transfer, byte_count, context);
    }
    return 0;
}
