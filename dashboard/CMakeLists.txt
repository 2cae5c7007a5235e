# Only the program links this, and Node is not looked for until it is built, so the libraries never need it.
set(installed "${CMAKE_CURRENT_SOURCE_DIR}/node_modules/.installed-from-lock")
add_custom_command(OUTPUT "${installed}"
                   COMMAND npm ci --prefer-offline --no-audit --no-fund --loglevel=error
                   COMMAND "${CMAKE_COMMAND}" -E copy package-lock.json "${installed}"
                   DEPENDS package-lock.json
                   WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
                   COMMENT "Installing the dashboard's packages")

file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*)
add_custom_command(OUTPUT files.cpp
                   COMMAND node "${CMAKE_CURRENT_SOURCE_DIR}/build.js" files.cpp
                   DEPENDS build.js tsconfig.json "${installed}" ${sources}
                   COMMENT "Bundling the dashboard")

add_library(coppice_dashboard STATIC files.cpp)
coppice_configure_target(coppice_dashboard)
