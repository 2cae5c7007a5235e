find_package(Java 9 REQUIRED COMPONENTS Development)
# The headers of the JDK that was just found, wherever that is.
file(REAL_PATH "${Java_JAVAC_EXECUTABLE}" javac)
get_filename_component(JAVA_HOME "${javac}/../.." ABSOLUTE)
find_package(JNI REQUIRED COMPONENTS JVM)
include(UseJava)

file(GLOB java_sources CONFIGURE_DEPENDS org/coppice/*.java)
set(CMAKE_JAVA_COMPILE_FLAGS --release 8 -encoding UTF-8 -Xlint:all,-options)
if(COPPICE_WARNINGS_AS_ERRORS)
  list(APPEND CMAKE_JAVA_COMPILE_FLAGS -Werror)
endif()
add_jar(coppice_jar SOURCES ${java_sources} OUTPUT_NAME coppice OUTPUT_DIR "${PROJECT_BINARY_DIR}/lib")

add_library(coppice_jni_objects OBJECT bridge.cpp native.cpp)
coppice_configure_target(coppice_jni_objects)
target_link_libraries(coppice_jni_objects PUBLIC JNI::JNI)
set_target_properties(coppice_jni_objects PROPERTIES POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden)

# lib<name>_jni, which finds lib<name> in its own folder.
function(coppice_add_jni_library name)
  add_library(${name}_jni MODULE ${ARGN})
  coppice_configure_target(${name}_jni)
  target_link_libraries(${name}_jni PRIVATE coppice_jni_objects Coppice::${name})
  target_link_options(${name}_jni PRIVATE "LINKER:-z,nodelete" ${coppice_no_undefined})
  set_target_properties(${name}_jni PROPERTIES CXX_VISIBILITY_PRESET hidden INSTALL_RPATH "$ORIGIN"
                                               LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")
endfunction()

coppice_add_jni_library(coppice)
if(COPPICE_BUILD_PEER)
  coppice_add_jni_library(coppice_peer native_peer.cpp)
endif()
