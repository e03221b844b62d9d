# Serves both `cmake && make install` and pip (SKBUILD is set).
# GNU Radio's CMake files fail under the policies of 3.27 and later.
cmake_minimum_required(VERSION 3.18)
project(gr-wser LANGUAGES NONE)

set(WSER_BLOCKS AUTO CACHE STRING "Build the GNU Radio blocks: ON, OFF or AUTO (if it is there)")
option(WSER_LINK_SOURCES "Use the Python sources where they are instead of copying them" OFF)
if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release)
endif()

function(find_host_gnuradio python result)
    execute_process(COMMAND "${python}" "${PROJECT_SOURCE_DIR}/cmake/host_gnuradio.py"
                    OUTPUT_VARIABLE host ERROR_QUIET)
    set(${result} "${host}" PARENT_SCOPE)
endfunction()

# The first python3 on PATH is often not the one that has GNU Radio.
if(NOT Python_EXECUTABLE)
    string(REPLACE ":" ";" path_directories "$ENV{PATH}")
    foreach(directory IN LISTS path_directories)
        find_host_gnuradio("${directory}/python3" host)
        if(host)
            set(Python_EXECUTABLE "${directory}/python3" CACHE FILEPATH "Python to install for")
            break()
        endif()
    endforeach()
endif()
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter)

function(evaluate_python result expression)
    execute_process(COMMAND "${Python_EXECUTABLE}" -c "import os, site, sys; print(${expression})"
                    OUTPUT_VARIABLE value OUTPUT_STRIP_TRAILING_WHITESPACE)
    set(${result} "${value}" PARENT_SCOPE)
endfunction()

if(SKBUILD)
    set(GR_PYTHON_DIR "${SKBUILD_PLATLIB_DIR}")
    set(data_dir "${SKBUILD_DATA_DIR}/share")
else()
    set(data_dir share)
    if(NOT GR_PYTHON_DIR)
        # Relative to the prefix: a directory that Python searches, if there is one.
        evaluate_python(GR_PYTHON_DIR "next(
            (os.path.relpath(path, '${CMAKE_INSTALL_PREFIX}') for path in site.getsitepackages()
             if path.startswith(os.path.join('${CMAKE_INSTALL_PREFIX}', 'lib'))),
            'lib/python%d.%d/site-packages' % sys.version_info[:2])")
    endif()
endif()

find_host_gnuradio("${Python_EXECUTABLE}" host)
set(with_blocks OFF)
if(host)
    list(GET host 0 host_python)
    list(GET host 1 host_python_path)
    list(GET host 2 host_numpy_bound)
    set(with_blocks ${WSER_BLOCKS})
elseif(WSER_BLOCKS STREQUAL "AUTO")
    message(WARNING
        "${Python_EXECUTABLE} has no GNU Radio 3.10: installing the core alone (the wser "
        "package and command), without the blocks.")
elseif(WSER_BLOCKS)
    message(FATAL_ERROR "The blocks need GNU Radio 3.10, and ${Python_EXECUTABLE} has none.")
endif()

function(install_tree source destination)
    install(DIRECTORY "${source}/" DESTINATION "${destination}" OPTIONAL
            PATTERN __pycache__ EXCLUDE PATTERN "*.partial" EXCLUDE)
endfunction()

if(with_blocks)
    evaluate_python(base_prefix "sys.base_prefix")
    list(PREPEND CMAKE_PREFIX_PATH "${base_prefix}")
    enable_language(CXX)
    add_subdirectory(python/bindings)
endif()

if(WSER_LINK_SOURCES)
    file(WRITE "${PROJECT_BINARY_DIR}/gr-wser.pth" "${PROJECT_SOURCE_DIR}/python\n")
    install(FILES "${PROJECT_BINARY_DIR}/gr-wser.pth" DESTINATION "${GR_PYTHON_DIR}")
else()
    install_tree(python/wser "${GR_PYTHON_DIR}/wser")
    if(with_blocks)
        install_tree(python/gnuradio/wser "${GR_PYTHON_DIR}/gnuradio/wser")
        install_tree(grc "${data_dir}/gnuradio/grc/blocks")
        install_tree(examples "${data_dir}/gnuradio/examples/wser")
    endif()
endif()

if(NOT SKBUILD)
    include(cmake/Command.cmake)
endif()
