# GNU Radio (with gr-uhd), librtlsdr (with rtl_tcp), and the tools to build against it.
# pip installs the Python packages.
name: gr-wser
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - gnuradio=3.10
  - qwt=6.3.0=*_0 # later builds are for Qt 6, which GNU Radio's sinks cannot use
  - soapysdr
  - rtl-sdr
  - cmake
  - cxx-compiler
  - libboost-devel
  - ninja
  - pip
  - pkg-config
  - pybind11
