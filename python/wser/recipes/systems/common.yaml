# docs/analysis.md describes the fields. Bandwidths allow for the error of a detected band.
systems:

# Broadcasting
- name: FM broadcast
  specification: ITU-R BS.450
  decoder: Gqrx, or redsea for RDS
  modulations: [WBFM]
  bandwidth_hz: [40e3, 350e3]
  confidence: 0.4
  pilot_hz: 19e3
  bands_hz: [[65.8e6, 108e6]]
- name: AM broadcast
  specification: ITU-R BS.639
  decoder: Gqrx
  modulations: [AM]
  bandwidth_hz: [2e3, 22e3]
  confidence: 0.3
  bands_hz: [[148.5e3, 283.5e3], [526.5e3, 1705e3], [5.9e6, 6.2e6], [9.4e6, 9.9e6], [11.6e6, 12.1e6], [15.1e6, 15.8e6]]
- name: DAB
  specification: ETSI EN 300 401
  decoder: welle.io
  modulations: [ofdm, unknown]
  bandwidth_hz: [1.1e6, 2.1e6]
  ofdm_symbols_s: [1e-3]
- name: DVB-T
  specification: ETSI EN 300 744
  decoder: GNU Radio's gr-dtv
  modulations: [ofdm, unknown]
  bandwidth_hz: [4.5e6, 9.5e6]
  ofdm_symbols_s: [224e-6, 256e-6, 896e-6, 1024e-6]
- name: DRM
  specification: ETSI ES 201 980
  decoder: Dream
  modulations: [ofdm, unknown]
  bandwidth_hz: [3.5e3, 24e3]
  ofdm_symbols_s: [24e-3, 21.3333e-3, 14.6667e-3, 9.3333e-3]

# Aviation and shipping
- name: Airband AM
  specification: ICAO Annex 10, Volume III
  decoder: RTLSDR-Airband
  modulations: [AM]
  bandwidth_hz: [1e3, 20e3]
  confidence: 0.3
  bands_hz: [[118e6, 137e6]]
- name: ADS-B
  specification: ICAO Annex 10, Volume IV (Mode S)
  decoder: dump1090
  modulations: [ook, unknown]
  bandwidth_hz: [250e3, 20e6]
  confidence: 0.3
  burst_durations_s: [64e-6, 120e-6]
  bands_hz: [[1088e6, 1092e6]]
  command: 'dump1090 --ifile {input}'
  command_input: cu8
  command_rate_hz: 2.4e6
- name: ACARS
  specification: ARINC 618
  decoder: acarsdec
  modulations: [AM, ook, unknown]
  bandwidth_hz: [3e3, 15e3]
  confidence: 0
  symbol_rates_hz: [2400]
  subcarrier_hz: 1800
  sync_words: [C001A3A33F]
- name: VDL2
  specification: ICAO Annex 10, Volume III
  decoder: dumpvdl2
  modulations: [psk, qam]
  bandwidth_hz: [9e3, 22e3]
  confidence: 0.55
  symbol_rates_hz: [10500]
  bands_hz: [[118e6, 137e6]]
- name: HFDL
  specification: ARINC 635
  decoder: dumphfdl
  modulations: [psk, qam]
  bandwidth_hz: [1.6e3, 3.3e3]
  confidence: 0.6
  symbol_rates_hz: [1800]
  bands_hz: [[2.8e6, 22e6]]
- name: AIS
  specification: ITU-R M.1371
  decoder: AIS-catcher
  modulations: [fsk]
  bandwidth_hz: [7e3, 25e3]
  confidence: 0.3
  symbol_rates_hz: [9600]
  deviation_hz: [1.6e3, 3e3]
  sync_words: [CCCCCCFE, 666666FE]
  bands_hz: [[156.7e6, 162.1e6]]
- name: NAVTEX
  specification: ITU-R M.540 and M.625
  decoder: fldigi
  modulations: [fsk]
  bandwidth_hz: [170, 600]
  confidence: 0.55
  symbol_rates_hz: [100]
  deviation_hz: [70, 100]
  bands_hz: [[489e3, 491e3], [517e3, 519e3], [4208e3, 4211e3]]
- name: DSC
  specification: ITU-R M.493
  decoder: YADD
  modulations: [fsk]
  bandwidth_hz: [170, 600]
  confidence: 0.3
  symbol_rates_hz: [100]
  deviation_hz: [70, 100]
  bands_hz: [[2186e3, 2189e3], [4206e3, 4208e3], [6311e3, 6313e3], [8413e3, 8416e3], [12576e3, 12578e3], [16803e3, 16806e3]]

# Land mobile radio and paging
- name: P25
  specification: TIA-102.BAAA
  decoder: DSD-FME
  modulations: [fsk, psk, NBFM]
  bandwidth_hz: [4e3, 15e3]
  symbol_rates_hz: [4800]
  bits_per_symbol: 2
  sync_words: [5575F5FF77FF]
  command: 'dsd-fme -f1 -i {input}'
- name: DMR
  specification: ETSI TS 102 361-1
  decoder: DSD-FME
  modulations: [fsk, NBFM]
  bandwidth_hz: [4e3, 15e3]
  symbol_rates_hz: [4800]
  bits_per_symbol: 2
  sync_words: [755FD7DF75F7, 7F7D5DD57DFD, 5D577F7757FF, 7DFFD5F55D5F]
  command: 'dsd-fme -fs -i {input}'
- name: dPMR
  specification: ETSI TS 102 490 and TS 102 658
  decoder: DSD-FME
  modulations: [fsk, NBFM]
  bandwidth_hz: [2e3, 8e3]
  symbol_rates_hz: [2400]
  bits_per_symbol: 2
  sync_words: [57FF5F75D577, 5FF77D, 7DDFF5]
  frame_symbols: 384
  command: 'dsd-fme -fm -i {input}'
- name: NXDN
  specification: NXDN Forum TS 1-A
  decoder: DSD-FME
  modulations: [fsk, NBFM]
  bandwidth_hz: [2e3, 15e3]
  symbol_rates_hz: [2400, 4800]
  bits_per_symbol: 2
  sync_words: [CDF59]
  frame_symbols: 192
- name: System Fusion
  specification: 'Yaesu, "Amateur Radio Digital Standards"'
  decoder: DSD-FME
  modulations: [fsk, NBFM]
  bandwidth_hz: [4e3, 18e3]
  symbol_rates_hz: [4800]
  bits_per_symbol: 2
  sync_words: [D471C9634D]
  frame_symbols: 480
  command: 'dsd-fme -fy -i {input}'
- name: M17
  specification: M17 Protocol Specification
  decoder: m17-cxx-demod
  modulations: [fsk, NBFM]
  bandwidth_hz: [4e3, 15e3]
  symbol_rates_hz: [4800]
  bits_per_symbol: 2
  sync_words: [FF5D]
  frame_symbols: 192
- name: D-STAR
  specification: JARL D-STAR standard
  decoder: DSD-FME
  modulations: [fsk, NBFM]
  bandwidth_hz: [3.5e3, 10e3]
  symbol_rates_hz: [4800]
  deviation_hz: [0.7e3, 1.55e3]
  sync_words: [55557650, AAB468]
  command: 'dsd-fme -fd -i {input}'
- name: TETRA
  specification: ETSI EN 300 392-2
  decoder: osmo-tetra
  modulations: [psk, qam]
  bandwidth_hz: [16e3, 34e3]
  confidence: 0.75
  symbol_rates_hz: [18000]
- name: POCSAG
  specification: ITU-R M.584
  decoder: multimon-ng
  modulations: [fsk, NBFM]
  bandwidth_hz: [4e3, 30e3]
  symbol_rates_hz: [512, 1200, 2400]
  deviation_hz: [3e3, 6e3]
  sync_words: [7CD215D8]
  command: 'multimon-ng -t wav -a POCSAG512 -a POCSAG1200 -a POCSAG2400 {input}'
- name: FLEX
  specification: ARIB STD-43A
  decoder: multimon-ng
  modulations: [fsk, NBFM]
  bandwidth_hz: [7e3, 30e3]
  confidence: 0.55
  symbol_rates_hz: [1600, 3200]
  deviation_hz: [4e3, 5.6e3]
  sync_words: [A6C6AAAA]
  command: 'multimon-ng -t wav -a FLEX {input}'
- name: APRS
  specification: APRS Protocol Reference 1.0.1, over AX.25
  decoder: Dire Wolf
  modulations: [NBFM, fsk, unknown]
  bandwidth_hz: [3e3, 25e3]
  confidence: 0
  symbol_rates_hz: [1200]
  subcarrier_hz: 1700
  sync_words: [0101010101]
  command: 'atest {input}'

# Cellular networks and cordless telephones
- name: GSM
  specification: 3GPP TS 45.004
  decoder: gr-gsm
  modulations: [fsk, psk]
  bandwidth_hz: [150e3, 420e3]
  confidence: 0.85
  symbol_rates_hz: [270833]
- name: LTE
  specification: 3GPP TS 36.211
  decoder: srsRAN 4G
  modulations: [ofdm, unknown]
  bandwidth_hz: [150e3, 24e6]
  ofdm_symbols_s: [66.6667e-6]
- name: 5G NR
  specification: 3GPP TS 38.211
  decoder: srsRAN
  modulations: [ofdm, unknown]
  bandwidth_hz: [3e6, 110e6]
  ofdm_symbols_s: [33.3333e-6]
- name: 5G NR
  specification: 3GPP TS 38.211, a lone SS/PBCH block at 30 kHz
  decoder: srsRAN
  modulations: [ofdm]
  bandwidth_hz: [5.5e6, 9e6]
  confidence: 0
  burst_durations_s: [142.7e-6]
- name: DECT
  specification: ETSI EN 300 175-2
  decoder: gr-dect2
  modulations: [fsk]
  bandwidth_hz: [0.8e6, 2.2e6]
  confidence: 0.7
  symbol_rates_hz: [1152e3]
  sync_words: [AAAAE98A]

# Short-range networks
- name: Wi-Fi
  specification: IEEE 802.11
  decoder: gr-ieee802-11
  modulations: [ofdm, unknown]
  bandwidth_hz: [10e6, 170e6]
  ofdm_symbols_s: [3.2e-6, 12.8e-6]
- name: Bluetooth LE
  specification: Bluetooth Core Specification, Volume 6
  decoder: ice9-bluetooth-sniffer
  modulations: [fsk]
  bandwidth_hz: [0.7e6, 2e6]
  confidence: 0.6
  symbol_rates_hz: [1e6]
  deviation_hz: [200e3, 300e3]
  sync_words: [556B7D9171]
  bands_hz: [[2400e6, 2483.5e6]]
- name: Bluetooth
  specification: Bluetooth Core Specification, Volume 2
  decoder: gr-bluetooth
  modulations: [fsk]
  bandwidth_hz: [0.7e6, 1.6e6]
  confidence: 0.3
  symbol_rates_hz: [1e6]
  deviation_hz: [120e3, 185e3]
  bands_hz: [[2400e6, 2483.5e6]]
- name: IEEE 802.15.4
  specification: IEEE 802.15.4, the O-QPSK PHY
  decoder: gr-ieee802-15-4
  modulations: [fsk, psk]
  bandwidth_hz: [1.3e6, 4e6]
  confidence: 0.2
  symbol_rates_hz: [2e6]
  sync_words: [E077AE6CE077AE6C]
- name: LoRa
  specification: Semtech AN1200.22
  decoder: gr-lora_sdr
  modulations: [css]
  bandwidth_hz: [6e3, 2e6]
  confidence: 0.85
  symbol_rates_hz: [3.815, 7.629, 15.26, 30.52, 61.04, 122.1, 244.1, 488.3, 976.6, 1953, 3906, 7813, 15625]
- name: Z-Wave
  specification: ITU-T G.9959
  decoder: waving-z
  modulations: [fsk]
  bandwidth_hz: [50e3, 250e3]
  confidence: 0.2
  symbol_rates_hz: [40e3, 100e3]
  deviation_hz: [14e3, 36e3]
  sync_words: [55555555F0]
- name: Z-Wave
  specification: ITU-T G.9959
  decoder: waving-z
  modulations: [fsk]
  bandwidth_hz: [35e3, 150e3]
  confidence: 0
  symbol_rates_hz: [19200]
  sync_words: [66666666AA55]
- name: Wireless M-Bus
  specification: EN 13757-4, modes T and C
  decoder: rtl_433
  modulations: [fsk]
  bandwidth_hz: [100e3, 400e3]
  confidence: 0.2
  symbol_rates_hz: [100e3]
  deviation_hz: [36e3, 90e3]
  sync_words: [55555543D]
  command: 'rtl_433 -r {input}'
  command_input: cu8
  command_rate_hz: 1e6
- name: Wireless M-Bus
  specification: EN 13757-4, mode S
  decoder: rtl_433
  modulations: [fsk]
  bandwidth_hz: [80e3, 300e3]
  confidence: 0.2
  symbol_rates_hz: [32768]
  sync_words: [55547696]
  command: 'rtl_433 -r {input}'
  command_input: cu8
  command_rate_hz: 1e6

# Weather
- name: Radiosonde RS41
  specification: the source code of rs1729/RS; the maker publishes none
  decoder: rs41mod
  modulations: [fsk]
  bandwidth_hz: [4e3, 16e3]
  symbol_rates_hz: [4800]
  sync_words: [086D53884469481F]
  bands_hz: [[400e6, 406e6]]
  command: 'rs41mod {input}'
- name: Radiosonde DFM
  specification: the source code of rs1729/RS; the maker publishes none
  decoder: dfm09mod
  modulations: [fsk]
  bandwidth_hz: [3e3, 20e3]
  symbol_rates_hz: [2500]
  sync_words: [9A995A55]
  bands_hz: [[400e6, 406e6]]
  command: 'dfm09mod --auto {input}'
- name: Radiosonde M10/M20
  specification: the source code of rs1729/RS; the maker publishes none
  decoder: m10mod or m20mod
  modulations: [fsk]
  bandwidth_hz: [9e3, 35e3]
  symbol_rates_hz: [9600]
  sync_words: [99994C99]
  bands_hz: [[400e6, 406e6]]
- name: Meteor LRPT
  specification: CGMS 04, Direct Broadcast Services LRPT/AHRPT Global Specification
  decoder: SatDump
  modulations: [psk]
  bandwidth_hz: [65e3, 180e3]
  confidence: 0.65
  symbol_rates_hz: [72e3, 80e3]
  bands_hz: [[137e6, 138e6]]
- name: NOAA APT
  specification: NOAA KLM User's Guide
  decoder: SatDump
  modulations: [fm]
  bandwidth_hz: [22e3, 60e3]
  confidence: 0.1
  pilot_hz: 2400
  bands_hz: [[137e6, 138e6]]

# Amateur and HF data
- name: Morse
  specification: ITU-R M.1677
  decoder: fldigi
  modulations: [ook]
  bandwidth_hz: [5, 1000]
  confidence: 0.75
  short_pulse_s: [0.015, 0.25]
  pulse_ratio: [2.3, 4.2]
- name: RTTY
  specification: ITU-T S.1 (ITA2)
  decoder: fldigi
  modulations: [fsk]
  bandwidth_hz: [100, 1500]
  confidence: 0.7
  symbol_rates_hz: [45.45, 50, 75]
  deviation_hz: [35, 470]
- name: PSK31
  specification: ITU-R M.2034
  decoder: fldigi
  modulations: [psk]
  bandwidth_hz: [20, 130]
  confidence: 0.85
  symbol_rates_hz: [31.25]
- name: PSK63
  specification: ITU-R M.2034, at twice the rate
  decoder: fldigi
  modulations: [psk]
  bandwidth_hz: [45, 250]
  confidence: 0.8
  symbol_rates_hz: [62.5]
- name: FT8
  specification: 'Franke, Somerville and Taylor, "The FT4 and FT8 Communication Protocols", QEX, July/August 2020'
  decoder: WSJT-X
  modulations: [fsk, unknown]
  bandwidth_hz: [30, 110]
  confidence: 0.7
  symbol_rates_hz: [6.25]
  sync_tones: [3, 1, 4, 0, 6, 5, 2]
  frame_symbols: 36
- name: FT4
  specification: 'Franke, Somerville and Taylor, "The FT4 and FT8 Communication Protocols", QEX, July/August 2020'
  decoder: WSJT-X
  modulations: [fsk]
  bandwidth_hz: [55, 170]
  confidence: 0.8
  symbol_rates_hz: [20.833]
- name: WSPR
  specification: 'WSJT-X User Guide, "Protocol Specifications"'
  decoder: WSJT-X
  modulations: [fsk]
  bandwidth_hz: [3, 30]
  confidence: 0.8
  symbol_rates_hz: [1.4648]
- name: JT65
  specification: 'Taylor, "The JT65 Communications Protocol", QEX, September/October 2005'
  decoder: WSJT-X
  modulations: [fsk]
  bandwidth_hz: [100, 800]
  confidence: 0.8
  symbol_rates_hz: [2.6917]
- name: MSK144
  specification: 'Franke and Taylor, "The MSK144 Protocol for Meteor-Scatter Communication", QEX, 2017'
  decoder: WSJT-X
  modulations: [fsk, psk]
  bandwidth_hz: [1.4e3, 3.2e3]
  confidence: 0.55
  symbol_rates_hz: [2000]
  deviation_hz: [350, 650]
  sync_words: [72]
  frame_symbols: 144
- name: ALE
  specification: MIL-STD-188-141, Appendix A
  decoder: PC-ALE
  modulations: [fsk]
  bandwidth_hz: [1.2e3, 3e3]
  confidence: 0.85
  symbol_rates_hz: [125]
  deviation_hz: [600, 1000]
- name: FreeDV
  specification: the codec2 project's README_ofdm.md
  decoder: FreeDV
  modulations: [ofdm, unknown]
  bandwidth_hz: [0.8e3, 2.8e3]
  ofdm_symbols_s: [18e-3, 20.5e-3]
