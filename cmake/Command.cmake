# What pip would otherwise provide: the `wser` command and the list of Python dependencies.

configure_file(cmake/wser.in wser @ONLY)
install(PROGRAMS "${PROJECT_BINARY_DIR}/wser" DESTINATION bin)

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS pyproject.toml)
file(READ pyproject.toml pyproject)
string(REGEX MATCH "\ndependencies = \\[\n([^]]*)\\]" _ "${pyproject}")
string(REGEX REPLACE " *\"([^\"]*)\"," "\\1" requirements "${CMAKE_MATCH_1}")
file(WRITE "${PROJECT_BINARY_DIR}/requirements.txt" "${requirements}${host_numpy_bound}\n")
install(FILES "${PROJECT_BINARY_DIR}/requirements.txt" DESTINATION share/gr-wser)

install(CODE "message(\"
gr-wser needs Python packages that CMake does not install. Install them with:
    ${Python_EXECUTABLE} -m pip install -r \${CMAKE_INSTALL_PREFIX}/share/gr-wser/requirements.txt
\")")
