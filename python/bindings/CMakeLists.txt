# GNU Radio's CMake files would look for a Python of their own, and for Boost.Test.
set(ENABLE_PYTHON OFF CACHE BOOL "" FORCE)
set(ENABLE_TESTING OFF CACHE BOOL "" FORCE)
find_package(Gnuradio 3.10)
if(NOT Gnuradio_FOUND)
    message(FATAL_ERROR
        "GNU Radio 3.10 is installed without its development files. Install them "
        "(gnuradio-dev on Debian and Ubuntu), or define WSER_BLOCKS=OFF for the core alone.")
endif()
find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
# It must be the pybind11 that GNU Radio was built with, so not one from PyPI.
find_package(pybind11 CONFIG REQUIRED)

# The block is compiled into the extension: there is no shared library to find at run time.
file(GLOB block_sources CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/lib/*.cc" *.cc)
pybind11_add_module(wser_python NO_EXTRAS ${block_sources})
target_include_directories(wser_python PRIVATE "${PROJECT_SOURCE_DIR}/include")
target_link_libraries(wser_python PRIVATE gnuradio::gnuradio-runtime)
target_compile_options(wser_python PRIVATE -Wall -Wextra)
set_target_properties(wser_python PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)

# conda-forge's GNU Radio blanks pybind11's ABI tag, and modules share types only if it matches.
file(STRINGS "${Gnuradio_DIR}/GrPybind.cmake" blanks_abi_tag REGEX "PYBIND11_BUILD_ABI=")
if(blanks_abi_tag)
    target_compile_definitions(wser_python PRIVATE PYBIND11_COMPILER_TYPE="" PYBIND11_BUILD_ABI="")
endif()

# An ABI mismatch should fail the build, not the first flowgraph.
add_custom_command(TARGET wser_python POST_BUILD
    COMMAND "${CMAKE_COMMAND}" -E env "PYTHONPATH=$<TARGET_FILE_DIR:wser_python>:${host_python_path}"
            "${host_python}" -c "import wser_python"
    VERBATIM)

install(TARGETS wser_python LIBRARY DESTINATION "${GR_PYTHON_DIR}/gnuradio/wser")
